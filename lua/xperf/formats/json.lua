---JSON. Numbers are printed here because lua-cjson rounds long integers.
local cells = require("xperf.table.cells")
local sheet = require("xperf.table.sheet")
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
---@return fun(row: table, line: string.buffer): string.buffer
local function row_writer(columns)
  local labels, writers = {}, {}
  for i, column in ipairs(columns) do
    labels[i] = text.json(column.name) .. ": "
    writers[i] = cells.remembering(column.name, function(row) return json.encode(row[column.name]) end)
  end
  return function(row, line)
    local separator = ""
    line:put("{")
    for i = 1, #columns do
      local value = row[columns[i].name]
      if value ~= nil or not columns[i].nested then
        line:put(separator, labels[i])
        if type(value) == "string" then text.put_json(line, value) else line:put(writers[i](row)) end
        separator = ", "
      end
    end
    if row.reason then line:put(separator, '"reason": ', json.encode(row.reason)) end
    return line:put("}")
  end
end

---@param tbl xperf.Table
---@param output xperf.Sink
---@param newline string
local function write_table(tbl, output, newline)
  local put_row, line, count, row_at = row_writer(tbl.columns), require("string.buffer").new(), sheet.read(tbl)
  output:write(('{"name": %s, "rows": ['):format(text.json(tbl.name)))
  for position = 1, count do
    output:write_buffer(put_row(row_at(position), line:put(position > 1 and "," or "", newline)))
  end
  output:write("]")
  if tbl.totals then output:write_buffer(put_row(tbl.totals, line:put(', "totals": '))) end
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
