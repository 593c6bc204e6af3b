---What `annotate` prints: tables for each function, and notes on the code that could not be shown.
local listing = require("xperf.annotate.listing")
local tables = require("xperf.annotate.tables")

---@param counted xperf.Costs
---@param functions xperf.Table Some of its latest.
---@param notes xperf.Note[] Gains those on the code.
---@param options table<string, any> The command's.
---@return xperf.Document
return function(counted, functions, notes, options)
  local kinds = { tables.of_instructions(options) }
  if options.print_line then table.insert(kinds, 1, tables.of_lines(options)) end
  local read, made, seen = listing.reader(options), {}, {}
  for position = 1, functions.count do
    local cost = counted:cost(functions, position)
    local list = read(cost)
    if list.has_code or not options.skip_missing then
      for _, note in ipairs(list.notes) do
        local topic = note.topic or note.message
        if not seen[topic] then seen[topic], notes[#notes + 1] = true, { kind = note.kind, message = note.message } end
      end
      for _, table_of in ipairs(kinds) do made[#made + 1] = table_of(cost, list) end
    end
  end
  return { tables = made, notes = notes }
end
