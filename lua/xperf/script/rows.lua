---`xperf script --format csv|json`: which columns a sample's row has.
local fail = require("xperf.fail")
local fields = require("xperf.script.fields")
local formats = require("xperf.formats")
local lists = require("xperf.lists")

local rows = {}

-- These add lines or pieces of text that are no cell of a sample's row.
local FOR_TEXT = [[header header-only show-info stop-bt metrics show-task-events show-mmap-events show-switch-events
  show-lost-events show-namespace-events show-cgroup-events]]

---@param options table<string, any>
---@return "csv"|"json"|nil # Nothing for text.
function rows.syntax(options)
  if options.format == "text" then return nil end -- spares loading the module
  local format = formats.find(options.format)
  if format.pages then return nil end
  if not format.sample_rows then
    fail("samples are printed as text, csv or json; --format %s is for the tables of -s and -l", options.format)
  end
  for name in FOR_TEXT:gmatch("%S+") do
    if options[name:gsub("%-", "_")] then
      fail("--%s is for text; leave it out with --format %s", name, options.format)
    end
  end
  return format.sample_rows
end

---@param session xperf.Session
---@return table<string, boolean> names Of the tracepoints' fields that fit in a cell.
function rows.tracepoint_fields(session)
  local names = {}
  for _, event in ipairs(session.events) do
    for name, field in pairs(event.tracepoint and event.tracepoint.field or {}) do
      if field.kind == "number" or field.kind == "string" then names[fields.of_tracepoint(name)] = true end
    end
  end
  return names
end

---The fields that any event has: first the defaults in their usual order, then the user's in theirs.
---@param choices xperf.FieldChoices
---@param used xperf.FieldSet
---@return string[]
function rows.columns(choices, used)
  if used.metric then fail("-F metric is for text; a script's hooks can print metrics as rows") end
  local typed, columns = lists.set(choices.order), {}
  for name in fields.NAMES:gmatch("%S+") do
    if used[name] and not typed[name] then columns[#columns + 1] = name end
  end
  for _, name in ipairs(lists.unique(choices.order)) do
    if used[name] then columns[#columns + 1] = name end
  end
  if not columns[1] then fail("-F leaves no field to print") end
  return columns
end

return rows
