---The numbers that a section gives to events and to the values of its keys. They mean the same in all its recordings,
---the baseline's too, so that summing is adding under equal numbers, and comparing is a join on them.
local events = require("xperf.query.events")
local key_values = require("xperf.query.key_values")
local maps = require("xperf.maps")
local types = require("xperf.samples.types")

local numbering = {}

---@class xperf.Numbering
---@field events xperf.QueryEvents
---@field values table<xperf.Key, xperf.KeyValues> Made when they are first asked for.
---@field known xperf.KnownNames What values are identified by.
---@field renames? xperf.Renames In a comparison.
---@field package identities? xperf.Identities With several recordings.
---@field package section xperf.Section
local Numbering = {}
Numbering.__index = Numbering

---@param section xperf.Section
---@return xperf.Numbering
function numbering.new(section)
  local sides = section.sides
  local only = not sides[2] and not sides[1][2] and sides[1][1] or nil
  local identities = not only and require("xperf.query.identity").new() or nil
  local known = identities or types.within_one_recording
  return setmetatable({
    section = section, events = events.of_sides(sides, section.by_core_type), identities = identities, known = known,
    values = maps.memo(function(key) return key_values.new(key, known, only) end),
    renames = sides[2] and require("xperf.query.renames").new(sides[1].name),
  }, Numbering)
end

---Turns to a settled recording, whose values can then be numbered.
---@param recording xperf.QueryRecording
function Numbering:meet(recording)
  if self.renames then maps.merge(self.known, self.renames:of(recording)) end
  if self.identities and recording.plans.symbols then self.identities:meet(recording.session) end
end

---Lets the recordings that have been met be closed.
function Numbering:detach()
  if self.identities then self.identities:detach() end
  if self.renames then self.renames:detach() end
  for _, values in pairs(self.values) do values:detach(self.section.calls_functions) end
end

return numbering
