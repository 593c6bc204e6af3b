---Writes a table whose cells are fixed, for the HTML page. See `TableData` in page/data.d.ts.
local json = require("xperf.core.json")
local maps = require("xperf.maps")
local output = require("xperf.formats.output")
local own_function = require("xperf.stacks.own_function")
local reading = require("xperf.table.reading")
local text = require("xperf.core.text")

local page_tables = {}

---A stack's innermost frame says little, since every wait ends in the scheduler.
---@param tbl xperf.Table
---@return xperf.Table # With the program's own function in place of each stack.
local function with_subjects(tbl)
  for _, column in ipairs(tbl.profile and tbl.count > 0 and tbl.columns or {}) do
    local values = tbl:vector(column.name)
    if getmetatable(values:value(1)) == "stack" then
      local subjects = values:map(function(value)
        return getmetatable(value) == "stack" and tostring(own_function.of(value)) or value
      end)
      tbl = tbl:add({ name = column.name, title = column.title, format = "text", vector = subjects })
    end
  end
  return tbl
end

---@param tbl xperf.Table
---@return string[]? # What goes under each row.
local function details_of(tbl)
  if not tbl.detail then return nil end
  local row_at, details = reading.checked_rows(tbl, true), {}
  for position = 1, tbl.count do
    details[position] = output.capture(function(out) tbl.detail(row_at(position), out) end)
  end
  return details
end

---@param tbl xperf.Table
---@return integer[]? # In a hierarchy, how deep each row lies, from 0.
local function depths_of(tbl)
  if not tbl:has("depth") or not tbl:column("depth").shown_as then return nil end
  local depths = tbl:values("depth")
  for position, depth in ipairs(depths) do depths[position] = depth - 1 end
  return depths
end

---@param tbl xperf.Table
---@param more table Further members of its object.
---@param out xperf.Output
function page_tables.write(tbl, more, out)
  local data = maps.merge(maps.copy(more), {
    title = text.inert(tbl.title or tbl.name), details = details_of(tbl), depths = depths_of(tbl), columns = {},
  })
  tbl = with_subjects(tbl)
  local shown, fields = tbl:shown_columns(), {}
  for i, column in ipairs(shown) do
    local is_share = column.format == "percent" and not tbl:column(column.name).signed
    data.columns[i] = { title = text.inert(column.title), numeric = column.numeric, share = is_share }
    fields[i] = { name = column.name, shown = true }
    fields[#shown + i] = { name = column.numeric and column.name or nil, separator = i == 1 and "],[" or nil }
  end
  local pattern = { columns = fields, escape = "json", separator = ",", start = "[[", finish = "]]", between = ",\n" }
  out:write(json.encode(data):sub(1, -2), ',"rows":[')
  out:rows(tbl, pattern)
  out:write(tbl.totals and '],"totals":' or "]")
  out:totals(tbl, pattern)
  out:write("}")
end

return page_tables
