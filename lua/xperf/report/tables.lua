---The tables of a family, with their names and titles.
local sheet = require("xperf.table.sheet")
local units = require("xperf.units")

local tables = {}

---@class xperf.ReportTable: xperf.Table, xperf.TableKind
---@field columns xperf.BoundColumn[]
---@field sheet xperf.Sheet
---@field tallies xperf.Tally[] The events that it shows, its own first.

---@param family xperf.Family
---@param part integer
---@return string
function tables.name(family, part)
  local spec, tallies = family.grouping.section.spec, family.events[part] --[[@as xperf.Tally[]|{across: boolean?}]]
  local own, events = spec.name or spec.title, tallies[1].name
  for i = 2, tallies.across and 1 or #tallies do events = events .. "," .. tallies[i].name end
  return own and (family.alone and own or own .. ": " .. events) or events
end

---@param section xperf.Section
---@param tallies xperf.Tally[]|{across: boolean?}
---@return string
local function title_of(section, tallies)
  local spec, counts = section.spec, {}
  local cost = section.rows == "blocks" and "cycles" or spec.weigh_by == "weight1" and "weight" or "period"
  for i = 1, tallies.across and 1 or #tallies do
    local tally = tallies[i]
    counts[i] =
      ("%s: %s %s, %s %s"):format(tally.name, units.whole(tally.samples), section.rows, cost, units.whole(tally.period))
  end
  local summary = table.concat(counts, "; ")
  return spec.title and ("%s (%s)"):format(spec.title, summary) or summary
end

---@param family xperf.Family
---@return xperf.ReportTable[]
function tables.of(family)
  local list = {}
  for part, rows in ipairs(family.sheet:split()) do
    local tallies = family.events[part]
    list[part] = sheet.table({
      name = tables.name(family, part), title = title_of(family.grouping.section, tallies), tallies = tallies,
      sheet = rows, totals = family.totals and family.totals:row(part),
      columns = family.columns, grouping = family.grouping, stacks = family.stacks, key_value = family.key_value,
      key_glance = family.key_glance, graph = family.graph, detail = family.detail,
    })
  end
  return list
end

return tables
