---Makes one section's tables: one for each event or group of events.
local graph = require("xperf.report.graph")
local grouping = require("xperf.report.grouping")
local lists = require("xperf.lists")
local rows = require("xperf.report.rows")
local sheet = require("xperf.table.sheet")
local units = require("xperf.units")
local whole_period = require("xperf.report.measures").whole_period

local GROUP = rows.GROUP

---@class xperf.TableOptions: xperf.RowOptions
---@field relative? boolean Shares are of what the filters keep.
---@field groups? boolean|"all" Grouped events share a table; with "all", every event does.
---@field inlines? boolean
---@field nested_graphs? boolean Rows get a `callgraph` column, for JSON.

---@class xperf.ReportTable: xperf.Table
---@field columns xperf.BoundColumn[]
---@field sheet xperf.Sheet
---@field grouping xperf.Grouping
---@field tallies xperf.Tally[] The events that it shows, its own first.
---@field stacks? xperf.Stacks
---@field key_value fun(row: table, column: xperf.BoundColumn): any The object behind a key's label.
---@field key_glance fun(row: table, column: xperf.BoundColumn): any A stand-in for it, until the next call.
---@field graph? fun(row: table): xperf.GraphDrawing

---@param grouped xperf.Grouping
---@param options xperf.TableOptions
---@return xperf.Tally[][]
local function tallies_by_table(grouped, options)
  local section, sets, by_leader = grouped.section, {}, {}
  for _, tally in ipairs(grouped.tallies) do
    local wanted = not section.spec.event or require("xperf.core.system").glob_matches(section.spec.event, tally.name)
    if wanted and tally.samples > 0 then
      local leader = options.groups == "all" and "all" or options.groups and tally.event.leader or tally
      if not by_leader[leader] then
        by_leader[leader] = {}
        sets[#sets + 1] = by_leader[leader]
      end
      table.insert(by_leader[leader], tally)
    end
  end
  if not section.other_events[1] or not sets[1] then return sets end
  -- Formulas across events make one table, whose own event is the first.
  local only = { sets[1][1], across = true }
  for _, name in ipairs(section.other_events) do only[#only + 1] = rows.tally_named(grouped, name) end
  return { only }
end

---Repeats each measure for the other events of a group.
---@param section xperf.Section
---@param tallies xperf.Tally[]|{across: boolean?}
---@return xperf.BoundColumn[]
local function columns_for(section, tallies)
  local columns = {}
  for _, column in ipairs(section.columns) do
    columns[#columns + 1] = setmetatable({}, { __index = column })
    local is_repeated = tallies[2] and not tallies.across and column.measure and not column.internal
    if is_repeated then columns[#columns].title = column.title .. " " .. tallies[1].name end
    if is_repeated then
      local taken = {}
      for i = 2, #tallies do
        local plain = column.name .. ":" .. tallies[i].name
        local name = taken[plain] and taken[plain] .. "'" or plain
        taken[plain] = name
        columns[#columns + 1] = setmetatable(
          { name = name, title = tallies[i].name, tally = tallies[i], repeats = true }, { __index = column })
      end
    end
  end
  return columns
end

---@param section xperf.Section
---@param tallies xperf.Tally[]|{across: boolean?}
---@param alone boolean It is the section's only table.
---@return string name
---@return string title
local function headings(section, tallies, alone)
  local names, counts, spec = {}, {}, section.spec
  for i = 1, tallies.across and 1 or #tallies do
    local tally = tallies[i]
    names[i] = tally.name
    counts[i] = ("%s: %s %s, %s %s"):format(tally.name, units.whole(tally.samples), section.rows,
      section.rows == "blocks" and "cycles" or spec.weigh_by == "weight1" and "weight" or "period",
      units.whole(tally.period))
  end
  local events, own, summary = table.concat(names, ","), spec.name or spec.title, table.concat(counts, "; ")
  return own and (alone and own or own .. ": " .. events) or events,
    spec.title and ("%s (%s)"):format(spec.title, summary) or summary
end

---@param grouped xperf.Grouping
---@param leaves xperf.Sheet
---@param column xperf.BoundColumn
---@return table<string, boolean> labels Those that stand for several values of the key.
local function shared_labels(grouped, leaves, column)
  local labels, groups, numbers, shared = leaves.columns[column.name], leaves.columns[GROUP], {}, {}
  for position in pairs(lists.repeats(labels)) do
    local label, number = labels[position], grouped:key_number(groups[position], column.key)
    shared[label], numbers[label] = shared[label] or (numbers[label] or number) ~= number, number
  end
  return shared
end

---Marks kernel and user code, and where no column names the object, says whose unnamed code a row is.
---@param tbl xperf.ReportTable
local function mark_code(tbl)
  local has_dso = false
  for _, key in ipairs(tbl.grouping.keys) do has_dso = has_dso or key.from:find("^dso") ~= nil end
  for _, column in ipairs(tbl.columns) do
    local key = tbl.grouping.keys[column.key]
    if key and key.mark and not column.render then
      local leaves, shared = tbl.sheet, nil
      function column.render(label, row)
        local value = label and row ~= tbl.totals and tbl.key_glance(row, column)
        if not value then return nil end
        shared = shared or not has_dso and shared_labels(tbl.grouping, leaves, column)
        local is_vague = shared and (shared[label] or value.known == false)
        return is_vague and label .. " in " .. value.dso.name or label, key.mark(value)
      end
    end
  end
end

---@param nodes xperf.GraphNode[]
---@param total number
---@return table[]
local function plain_graph(nodes, total)
  local list = {}
  for i, node in ipairs(nodes) do
    list[i] = {
      name = node.name, overhead = 100 * node.period / total, period = node.period, samples = node.samples,
      branches = plain_graph(node, total),
    }
  end
  return list
end

---@param tbl xperf.ReportTable
---@param stacks xperf.Stacks
---@param options xperf.TableOptions
local function attach_graphs(tbl, stacks, options)
  local section, tally = tbl.grouping.section, tbl.tallies[1]
  local style, own_column = section.graph --[[@as xperf.GraphStyle]], nil
  for _, column in ipairs(tbl.columns) do
    if column.key and section.keys[column.key].from == style.key.from then own_column = column.name end
  end
  local least = tally.period * style.threshold / 100
  local request = style.type == "fractal" and { least_share = style.threshold / 100 } or { least_period = least }
  function tbl.graph(row)
    local group, period = row[GROUP], whole_period(tally, row[GROUP])
    local is_leaf_level = not row.depth or row.depth == #section.keys
    local branches = is_leaf_level and period > 0 and period >= (request.least_period or 0)
      and stacks:graph(tally, group, request) or {}
    local head = section.children and row[own_column] or nil
    if (style.type == "graph" or style.type == "fractal") and not section.children and not stacks.options.callers_first
      and #branches == 1 and branches[1].name == row[own_column] then
      branches = branches[1]
    end
    return { branches = branches, style = style, period = period, total = tally.period, head = head }
  end
  function tbl.detail(row, output) graph.write(tbl.graph(row), output) end
  if options.nested_graphs then
    table.insert(tbl.columns, { name = "callgraph", nested = true })
    local graphs, row_at = tbl.sheet:blank(), tbl.sheet:reader()
    for i = 1, tbl.sheet.count do graphs[i] = plain_graph(tbl.graph(row_at(i)).branches, tally.period) end
    tbl.sheet:put("callgraph", graphs)
  end
end

---@param grouped xperf.Grouping
---@param options xperf.TableOptions
---@return xperf.Stacks?
local function stacks_of(grouped, options)
  local section = grouped.section
  local style = section.graph
  if not style and not section.children then return nil end
  return require("xperf.report.stacks").new(grouped, {
    frame_key = style and style.key or assert(require("xperf.report.key").find("sym")),
    inlines = options.inlines or false,
    callers_first = (style and style.order or section.children and "caller") == "caller",
    least_share = math.max(style and style.type ~= "fractal" and style.threshold or 0, options.percent_limit or 0),
  })
end

---@param grouped xperf.Grouping
---@param fleeting boolean
---@return fun(row: table, column: xperf.BoundColumn): any
local function key_reader(grouped, fleeting)
  local readers = {}
  for index, key in ipairs(grouped.keys) do readers[index] = grouped.numbering:reader(key, fleeting) end
  return function(row, column)
    return readers[column.key]((row.grouping or grouped):key_number(row[GROUP], column.key))
  end
end

---@param numbering xperf.Numbering
---@param section xperf.Section
---@param options xperf.TableOptions
---@return xperf.ReportTable[]
return function(numbering, section, options)
  local grouped = grouping.new(numbering, section, { relative = options.relative })
  local stacks, tables = stacks_of(grouped, options), {}
  local sets = tallies_by_table(grouped, options)
  local key_value, key_glance = key_reader(grouped, false), key_reader(grouped, true)
  for i, tallies in ipairs(sets) do
    local columns, tbl = columns_for(section, tallies), sheet.table({
      grouping = grouped, tallies = tallies, columns = {}, stacks = stacks,
      key_value = key_value, key_glance = key_glance,
    })
    tbl.name, tbl.title = headings(section, tallies, #sets == 1)
    tbl.sheet, tbl.totals = rows.compute(grouped, tallies, columns, options)
    for _, column in ipairs(columns) do tbl.columns[#tbl.columns + 1] = not column.internal and column or nil end
    mark_code(tbl)
    if section.spec.hierarchy then require("xperf.report.hierarchy")(tbl, columns, options) end
    if stacks and section.graph then attach_graphs(tbl, stacks, options) end
    tables[i] = tbl
  end
  return tables
end
