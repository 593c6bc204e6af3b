---GitHub-flavoured Markdown.
local cells = require("xperf.table.cells")
local text = require("xperf.core.text")

local ENTITIES = { ["<"] = "&lt;", [">"] = "&gt;", ["&"] = "&amp;" }

---@param shown string
---@return string
local function escaped(shown)
  local marked = shown:gsub("[\\`*~|%[%]$]", "\\%0"):gsub("[<>&]", ENTITIES)
  -- An underscore between letters marks nothing, and names are full of those.
  return (marked:gsub("()_+()", function(from, to)
    local inside = marked:sub(from - 1, from - 1):find("%w") and marked:sub(to, to):find("%w")
    return not inside and ("\\_"):rep(to - from) or nil
  end))
end

---@param tbl xperf.Table
---@param output xperf.Sink
local function write_table(tbl, output)
  local columns, titles, rules = cells.visible_columns(tbl), {}, {}
  for i, column in ipairs(columns) do
    titles[i] = escaped(text.inert(column.title or column.name))
    rules[i] = cells.is_numeric(column, tbl.rows) and "--:" or "---"
  end
  output:write(("### %s\n\n"):format(escaped(text.inert(tbl.title or tbl.name))))
  output:write(("| %s |\n| %s |\n"):format(table.concat(titles, " | "), table.concat(rules, " | ")))
  for _, row in ipairs(cells.rows_of(tbl)) do
    for _, column in ipairs(columns) do output:write("| " .. escaped(cells.shown(column, row)) .. " ") end
    output:write("|\n")
  end
  output:write("\n")
end

---@type xperf.Format
return {
  holds_notes = true,
  write = function(document, output)
    for _, tbl in ipairs(document.tables) do write_table(tbl, output) end
    for _, note in ipairs(document.quality) do
      output:write("> Note: " .. escaped(text.inert(note.message)) .. "\n\n")
    end
  end,
}
