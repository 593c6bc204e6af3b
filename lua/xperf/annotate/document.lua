---What `annotate` prints. A function is disassembled when a format comes to its table, and is then dropped, so that
---memory does not grow with the output.
local listing = require("xperf.annotate.listing")
local tables = require("xperf.annotate.tables")

---@param counted xperf.Costs
---@param functions xperf.Sheet Some of its latest.
---@param notes xperf.Note[] Gains those on the code as the tables are read; formats write notes last.
---@param options table<string, any> The command's.
---@return xperf.Document
return function(counted, functions, notes, options)
  if options.skip_missing then
    functions = functions:filtered(function(row) return not select(2, listing.load(counted:cost(row), options)) end)
  end
  local kinds = { tables.of_instructions(options) }
  if options.print_line then table.insert(kinds, 1, tables.of_lines(options)) end
  local read, row_at, seen = listing.reader(options), functions:reader(), {}

  local function tables_of(position)
    local cost, made = counted:cost(row_at(position)), {}
    local list = read(cost)
    for _, note in ipairs(list.notes) do
      local topic = note.topic or note.message
      if not seen[topic] then seen[topic], notes[#notes + 1] = true, { kind = note.kind, message = note.message } end
    end
    for i, table_of in ipairs(kinds) do made[i] = table_of(cost, list) end
    return made
  end

  if functions.count > 1 then collectgarbage("setpause", 200) end -- from here on, nearly all that is made is dropped
  local current, made, promised = 0, {}, {}
  local Promised = { __index = function(self, field)
    if self[1] ~= current then current, made = self[1], tables_of(self[1]) end
    return made[self[2]][field]
  end }
  for position = 1, functions.count do
    for kind = 1, #kinds do promised[(position - 1) * #kinds + kind] = setmetatable({ position, kind }, Promised) end
  end
  return { tables = promised, quality = notes }
end
