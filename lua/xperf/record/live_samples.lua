---`xperf.live_samples`: the samples of running processes, for a `for` loop.
local iterator = require("xperf.samples.iterator")
local lists = require("xperf.lists")
local live = require("xperf.record.live")
local place = require("xperf.module.place")
local quality = require("xperf.samples.quality")
local schema = require("xperf.module.schema")
local system = require("xperf.core.system")
local units = require("xperf.units")

local live_samples = {}

---@class xperf.LiveSpec
---@field pid integer|integer[] The processes.
---@field duration string How long to sample them, such as "50ms". Samples wait in buffers until the loop starts, so
---  this is for moments; a script suits longer runs.
---@field event? string As for `record -e`.
---@field stacks? boolean
---@field tree? boolean Also their descendants that already run.

local SWITCH = { type = "boolean" }
local SPEC = { type = "record", fields = {
  pid = { type = "list", of = { type = "integer" }, required = true }, duration = { type = "string", required = true },
  event = { type = "string" }, stacks = SWITCH, tree = SWITCH,
} }

---@param spec xperf.LiveSpec
---@return fun(): xperf.Sample?
---@return xperf.Note[]
function live_samples.over(spec)
  local where = place.of_caller(2)
  local options = schema.check(SPEC, spec, where)
  local duration = units.parse_duration(options.duration)
    or where:at("duration"):fail("a duration is such as 50ms, not '%s'", options.duration)
  local source, notes = live.start(options), {}
  local session = source.open({})
  local deadline = system.now() + duration
  repeat until system.now() >= deadline or source.target:wait(deadline - system.now())
  source.stop()
  return iterator.of_session(session, function()
    local _, recorded = source.finish()
    lists.append(lists.append(notes, recorded), quality(session))
  end), notes
end

return live_samples
