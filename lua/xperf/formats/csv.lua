---CSV by RFC 4180. Several tables become one, with a leading `table` column and every table's columns.
local cells = require("xperf.table.cells")
local sheet = require("xperf.table.sheet")
local text = require("xperf.core.text")

---@class xperf.CsvFormat: xperf.Format
local csv = {}

-- By the first byte, which spares most fields a pattern that the JIT cannot compile.
local MAY_BE_FORMULA = {}
for byte = 0, 255 do MAY_BE_FORMULA[byte] = string.char(byte):find("[%s=+@-]") ~= nil end

---One field. Text that a spreadsheet would run as a formula gets a leading apostrophe.
---@param value any
---@param separator? string
---@return string
function csv.field(value, separator)
  if value == nil then return "" end
  if type(value) == "number" then return cells.exact(value) or "" end
  local field = text.inert(tostring(value))
  if type(value) == "string" and MAY_BE_FORMULA[field:byte(1) or 0] and field:find("^%s*[=+@-].") then
    field = "'" .. field
  end
  if field:find('"', 1, true) or field:find(separator or ",", 1, true) then
    return '"' .. field:gsub('"', '""') .. '"'
  end
  return field
end

---@param tables xperf.Table[]
---@param always_reason? boolean
---@return string[]
local function column_names(tables, always_reason)
  local names, seen, has_reason = {}, {}, always_reason
  for _, tbl in ipairs(tables) do
    for _, column in ipairs(tbl.columns) do
      if not column.nested and not seen[column.name] then names[#names + 1] = column.name end
      seen[column.name] = true
    end
    has_reason = has_reason or cells.has_reasons(sheet.read(tbl))
  end
  if has_reason and not seen.reason then names[#names + 1] = "reason" end
  return names
end

---With the `streaming` option the columns do not depend on the rows, and `continued` leaves the header out.
function csv.write(document, output, options)
  local names, several = column_names(document.tables, options.streaming), #document.tables > 1
  local fields = {}
  for i, name in ipairs(names) do fields[i] = csv.field(name) end
  if not options.continued and #names > 0 then
    output:write((several and "table," or "") .. table.concat(fields, ",") .. "\n")
  end
  local writers, line = {}, require("string.buffer").new()
  for i, name in ipairs(names) do
    writers[i] = cells.remembering(name, function(row) return csv.field(row[name]) end)
  end
  for _, tbl in ipairs(document.tables) do
    local prefix, count, row_at = several and csv.field(tbl.name) .. "," or "", sheet.read(tbl)
    for position = 1, count do
      local row = row_at(position)
      for i = 1, #writers do line:put(i == 1 and prefix or ",", writers[i](row)) end
      output:write_buffer(line:put("\n"))
    end
  end
end

return csv
