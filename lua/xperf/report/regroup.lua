---Splits some of a section's samples by another key that was counted with them.
local grouping = require("xperf.report.grouping")
local lists = require("xperf.lists")
local numbering = require("xperf.report.numbering")

---The values that one event's samples have, in no order.
---@class xperf.Split: { [integer]: {value: any, samples: number, period: number} }
---@field tally xperf.Tally

---@param profile xperf.Profile
---@param section xperf.Section
---@param key xperf.Key|{from: string}
---@param conditions xperf.Condition[] Beyond the section's.
---@return xperf.Split[]
return function(profile, section, key, conditions)
  profile:settle()
  local all, numbered, splits = lists.copy(section.conditions), numbering.new(profile), {}
  lists.append(all, conditions)
  local grouped = grouping.new(numbered, setmetatable({ conditions = all }, { __index = section }), { keys = { key } })
  local values = numbered:values(key)
  for index, tally in ipairs(grouped.tallies) do
    splits[index] = { tally = tally }
    for i, group in ipairs(tally.groups) do
      local cell = tally.cell_of[group]
      splits[index][i] = {
        value = values[grouped:key_number(group, 1)],
        samples = tally.cells:number(cell, 0), period = tally.cells:number(cell, 1),
      }
    end
  end
  return splits
end
