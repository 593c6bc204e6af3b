---GitHub-flavoured Markdown.
local cells = require("xperf.table.cells")
local sheet = require("xperf.table.sheet")
local text = require("xperf.core.text")

local ENTITIES = { ["<"] = "&lt;", [">"] = "&gt;", ["&"] = "&amp;" }
local UNDERSCORE, ESCAPES, IS_WORD = ("_"):byte(), {}, {}
for byte = 0, 255 do
  local character = string.char(byte)
  ESCAPES[byte] = ENTITIES[character] or character:find("[\\`*~|%[%]$_]") and "\\" .. character or false
  IS_WORD[byte] = character:find("%w") ~= nil
end
local scratch = require("string.buffer").new()

---@param shown string
---@return string
local function escaped(shown)
  local done, at = 0, 1
  -- With no patterns, which the JIT cannot compile.
  while at <= #shown do
    local byte, after = shown:byte(at), at + 1
    while byte == UNDERSCORE and shown:byte(after) == UNDERSCORE do after = after + 1 end
    -- An underscore between letters marks nothing, and names are full of those.
    local is_inside = byte == UNDERSCORE and IS_WORD[at > 1 and shown:byte(at - 1)] and IS_WORD[shown:byte(after)]
    if ESCAPES[byte] and not is_inside then
      scratch:put(shown:sub(done + 1, at - 1), ESCAPES[byte]:rep(after - at))
      done = after - 1
    end
    at = after
  end
  return done == 0 and shown or scratch:put(shown:sub(done + 1)):get()
end

---@param tbl xperf.Table
---@param output xperf.Sink
local function write_table(tbl, output)
  local count, row_at, with_totals = sheet.read(tbl)
  local columns, titles, rules, showers = cells.visible_columns(tbl.columns, count, row_at), {}, {}, {}
  for i, column in ipairs(columns) do
    titles[i] = escaped(text.inert(column.title or column.name))
    rules[i] = cells.is_numeric(column, count, row_at) and "--:" or "---"
    showers[i] = cells.shower(column, escaped)
  end
  output:write(("### %s\n\n"):format(escaped(text.inert(tbl.title or tbl.name))))
  output:write(("| %s |\n| %s |\n"):format(table.concat(titles, " | "), table.concat(rules, " | ")))
  local line = require("string.buffer").new()
  for position = 1, with_totals do
    local row = row_at(position)
    for i = 1, #showers do line:put("| ", showers[i](row), " ") end
    output:write_buffer(line:put("|\n"))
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
