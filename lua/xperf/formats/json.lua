---JSON. Numbers are printed here because lua-cjson rounds long integers.
local cells = require("xperf.table.cells")
local text = require("xperf.core.text")

---@class xperf.JsonFormat: xperf.Format
local json = { holds_notes = true }

---A table with no keys is a list. Other objects are their text, or their digits if they are exact integers.
---@param value any
---@return string
function json.encode(value)
  local kind = type(value)
  if kind == "string" then return text.json(value) end
  if kind == "number" then return cells.exact(value) or "null" end
  if kind == "nil" or kind == "boolean" then return kind == "nil" and "null" or tostring(value) end
  if kind ~= "table" or getmetatable(value) then
    local shown = tostring(value)
    return cells.is_exact_integer(value) and shown or text.json(shown)
  end
  local parts = {}
  if value[1] ~= nil or next(value) == nil then
    for i, item in ipairs(value) do parts[i] = json.encode(item) end
    return "[" .. table.concat(parts, ", ") .. "]"
  end
  for key, item in pairs(value) do
    parts[#parts + 1] = text.json(tostring(key)) .. ": " .. json.encode(item)
  end
  table.sort(parts)
  return "{" .. table.concat(parts, ", ") .. "}"
end

---@param columns xperf.Column[]
---@param labels string[]
---@param row table
---@param output xperf.Sink
local function write_row(columns, labels, row, output)
  local separator = "{"
  for i, column in ipairs(columns) do
    local value = row[column.name]
    if value ~= nil or not column.nested then
      output:write(separator .. labels[i] .. json.encode(value))
      separator = ", "
    end
  end
  if row.reason then output:write(separator .. '"reason": ' .. json.encode(row.reason)) end
  output:write(separator == "{" and not row.reason and "{}" or "}")
end

---@param tbl xperf.Table
---@param output xperf.Sink
---@param newline string
local function write_table(tbl, output, newline)
  local labels = {}
  for i, column in ipairs(tbl.columns) do labels[i] = text.json(column.name) .. ": " end
  output:write(('{"name": %s, "rows": ['):format(text.json(tbl.name)))
  for i, row in ipairs(tbl.rows) do
    output:write((i > 1 and "," or "") .. newline)
    write_row(tbl.columns, labels, row, output)
  end
  output:write("]")
  if tbl.totals then
    output:write(', "totals": ')
    write_row(tbl.columns, labels, tbl.totals, output)
  end
  output:write("}")
end

---With the `streaming` option a document takes one line, so that a series of them is JSON Lines.
function json.write(document, output, options)
  local newline = options.streaming and "" or "\n "
  output:write('{"schema": 1, "tables": [')
  for i, tbl in ipairs(document.tables) do
    output:write((i > 1 and "," or "") .. newline)
    write_table(tbl, output, newline .. " ")
  end
  output:write(('],%s"quality": %s}\n'):format(newline, json.encode(document.quality)))
end

return json
