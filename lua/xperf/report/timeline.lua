---A recording as a document for the formats that draw a timeline.
local fail = require("xperf.fail")
local input = require("xperf.samples.input")
local iterator = require("xperf.samples.iterator")
local quality = require("xperf.samples.quality")
local shape = require("xperf.stacks.shape")
local timeline = require("xperf.stacks.timeline")

-- They shape a report's tables, and a timeline has none of those.
local REFUSED = { "sort", "fields", "layout", "where", "percent_limit", "hierarchy", "baseline", "call_graph" }

---@param paths string[]
---@param options table<string, any> Those of `report`.
---@return xperf.Document
return function(paths, options)
  if paths[2] then fail("a timeline shows one recording; name only one") end
  for _, name in ipairs(REFUSED) do
    if options[name] then fail("a timeline has no tables; leave out --%s", (name:gsub("_", "-"))) end
  end
  local session, stacks, drawn = input.open(paths[1], options), shape.of(options), timeline.new(options)
  if stacks then stacks:stream(session) end
  session:expect_symbols()
  local notes
  for s in iterator.of_session(session, function() notes = quality(session) end) do drawn:add(s) end
  return { title = session.name, tables = drawn:tables(), notes = notes }
end
