---Nests the rows of each table: each value of the first key, under it each value of the second, and so on.
local cells = require("xperf.table.cells")
local grouping = require("xperf.report.grouping")
local order = require("xperf.table.order")
local rows = require("xperf.report.rows")
local sheet = require("xperf.table.sheet")

---@param family xperf.Family
---@param depth integer
---@param options xperf.TableOptions
---@return xperf.Sheet
---@return xperf.Grouping
local function level(family, depth, options)
  local whole = family.grouping
  if depth == #whole.keys then return family.sheet, whole end
  local keys = { unpack(whole.keys, 1, depth) }
  local grouped = grouping.new(whole.numbering, whole.section, { keys = keys, relative = options.relative })
  if whole.section.children then require("xperf.report.stacks").new(grouped, family.stacks.options) end
  local events, bound = {}, {}
  for part, tallies in ipairs(family.events) do
    events[part] = {}
    for i, tally in ipairs(tallies) do events[part][i] = grouped.tallies[tally.index] end
  end
  for i, column in ipairs(family.bound) do
    bound[i] = setmetatable({ tally = column.tally and grouped.tallies[column.tally.index] }, { __index = column })
  end
  return rows.compute({ grouping = grouped, events = events, bound = bound }, options), grouped
end

---For people the keys share one indented column.
---@param columns xperf.BoundColumn[]
local function merge_key_columns(columns)
  local by_depth, titles = {}, {}
  for _, column in ipairs(columns) do
    if column.key then by_depth[column.key], titles[column.key], column.hidden = column, column.title, true end
  end
  table.insert(columns, {
    name = "depth", title = table.concat(titles, " / "), format = "text", by_depth = by_depth,
    render = function(depth, row)
      if not depth then return "total" end
      local rest, lead = cells.pieces(by_depth[depth], row)
      return rest, ("  "):rep(depth - 1) .. lead
    end,
  })
end

---@param family xperf.Family Changed in place; each row gets its `depth`, from 1, and its `grouping`.
---@param options xperf.TableOptions
return function(family, options)
  local levels, parents, above, positions_above = {}, {}, family.grouping, {}
  local function slot(group, part) return group * #family.events + part end
  for depth = 1, #family.grouping.keys do
    local made, grouped = level(family, depth, options)
    local groups, parts = made.columns[rows.GROUP], made.columns[sheet.PART]
    local depths, groupings, positions = made:blank(), made:blank(), {}
    local before, has_below = #parents, depth < #family.grouping.keys
    for i = 1, made.count do
      parents[before + i] =
        depth == 1 and -parts[i] or positions_above[slot(above:enclosing(grouped, groups[i]), parts[i])] or false
      depths[i], groupings[i] = depth, grouped
      if has_below then positions[slot(groups[i], parts[i])] = before + i end
    end
    made:put("depth", depths)
    made:put("grouping", groupings)
    levels[depth], above, positions_above = made, grouped, positions
  end
  local positions = order.nested(parents, #family.events, family.grouping.section.spec.limit)
  family.sheet = sheet.joined(levels, #family.events):picked(positions)
  merge_key_columns(family.columns)
end
