---Computes one section's tables: one for each event or group of events. There can be thousands, so neighbours with
---the same columns are a family, for which everything is done once.
local grouping = require("xperf.report.grouping")
local lists = require("xperf.lists")
local names = require("xperf.report.names")
local rows = require("xperf.report.rows")
local whole_period = require("xperf.report.measures").whole_period

local GROUP, PART = rows.GROUP, require("xperf.table.sheet").PART

---@class xperf.TableOptions: xperf.RowOptions
---@field relative? boolean Shares are of what the filters keep.
---@field groups? boolean|"all" Grouped events share a table; with "all", every event does.
---@field inlines? boolean
---@field nested_graphs? boolean Rows get a `callgraph` column, for JSON.

---What the tables of a family share.
---@class xperf.TableKind
---@field columns xperf.BoundColumn[]
---@field grouping xperf.Grouping
---@field stacks? xperf.Stacks
---@field key_value fun(row: table, column: xperf.BoundColumn): any The object behind a key's label.
---@field key_glance fun(row: table, column: xperf.BoundColumn): any A stand-in for it, until the next call.
---@field graph? fun(row: table): xperf.Graph?, xperf.GraphDrawing? Nothing if the row has none.
---@field detail? fun(row: table, sink: xperf.Sink)

---@class xperf.Family: xperf.RowPlan, xperf.TableKind
---@field sheet xperf.Sheet With a part for each table.
---@field totals? xperf.Sheet A row for each.
---@field alone boolean It has the section's only table.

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

---The columns of a group are named after its events, so it is a family of its own.
---@param sets xperf.Tally[][]
---@return xperf.Tally[][][]
local function sets_by_family(sets)
  local families = {}
  for i, tallies in ipairs(sets) do
    if i == 1 or tallies[2] or sets[i - 1][2] then families[#families + 1] = {} end
    table.insert(families[#families], tallies)
  end
  return families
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
    if is_repeated then
      columns[#columns].title = column.title .. " " .. tallies[1].name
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

---@param grouped xperf.Grouping
---@param leaves xperf.Sheet
---@param column xperf.BoundColumn
---@return table<string, boolean>[] labels By table, those that stand for several values of the key.
local function shared_labels(grouped, leaves, column)
  local labels, groups, parts = leaves.columns[column.name], leaves.columns[GROUP], leaves.columns[PART]
  local shared, numbers = {}, {}
  for part = 1, leaves.parts do shared[part], numbers[part] = {}, {} end
  for position in pairs(lists.repeats(labels)) do
    local label, number, part = labels[position], grouped:key_number(groups[position], column.key), parts[position]
    if (numbers[part][label] or number) ~= number then shared[part][label] = true end
    numbers[part][label] = number
  end
  return shared
end

---Marks kernel and user code, and where no column names the object, says whose unnamed code a row is.
---@param family xperf.Family
local function mark_code(family)
  local has_dso = false
  for _, key in ipairs(family.grouping.keys) do has_dso = has_dso or key.from:find("^dso") ~= nil end
  for _, column in ipairs(family.columns) do
    local key = family.grouping.keys[column.key]
    if key and key.mark and not column.render then
      local leaves, shared = family.sheet, nil
      function column.subject_of(row)
        return row[GROUP] >= 0 and (row.grouping or family.grouping):key_number(row[GROUP], column.key)
      end
      function column.render(label, row)
        local value = label and row[GROUP] >= 0 and family.key_glance(row, column) -- totals have no value
        if not value then return nil end
        shared = shared or not has_dso and shared_labels(family.grouping, leaves, column)
        local is_vague = shared and (shared[row[PART]][label] or value.known == false)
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

---@param family xperf.Family
---@param stacks xperf.Stacks
---@param options xperf.TableOptions
local function attach_graphs(family, stacks, options)
  local section = family.grouping.section
  local style, own_column = section.graph --[[@as xperf.GraphStyle]], nil
  for _, column in ipairs(family.columns) do
    if column.key and section.keys[column.key].from == style.key.from then own_column = column.name end
  end
  function family.graph(row)
    local tally, group = family.events[row[PART]][1], row[GROUP]
    local period, is_fractal = whole_period(tally, group), style.type == "fractal"
    local least = is_fractal and 0 or tally.period * style.threshold / 100
    if row.depth and row.depth < #section.keys or period <= 0 or period < least then return nil end
    local graph =
      stacks:graph(tally, group, is_fractal and { least_share = style.threshold / 100 } or { least_period = least })
    if (style.type == "graph" or is_fractal) and not section.children and not stacks.options.callers_first then
      graph:skip(row[own_column])
    end
    local head = section.children and row[own_column] or nil
    return graph, { style = style, period = period, total = tally.period, head = head }
  end
  function family.detail(row, output)
    local graph, drawing = family.graph(row)
    if graph and drawing then graph:write(drawing, output, names.shorten) end
  end
  if options.nested_graphs then
    table.insert(family.columns, { name = "callgraph", nested = true })
    local row_at = family.sheet:reader()
    family.sheet:fill("callgraph", function(position)
      local graph, drawing = family.graph(row_at(position))
      return graph and drawing and plain_graph(graph:branches(), drawing.total) or {}
    end)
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
---@return xperf.Family[]
return function(numbering, section, options)
  local grouped = grouping.new(numbering, section, { relative = options.relative })
  local stacks, families = stacks_of(grouped, options), {}
  local sets = tallies_by_table(grouped, options)
  local key_value, key_glance = key_reader(grouped, false), key_reader(grouped, true)
  for i, events in ipairs(sets_by_family(sets)) do
    local family = {
      grouping = grouped, events = events, bound = columns_for(section, events[1]), columns = {}, stacks = stacks,
      key_value = key_value, key_glance = key_glance, alone = #sets == 1,
    }
    family.sheet, family.totals = rows.compute(family, options)
    for _, column in ipairs(family.bound) do
      if not column.internal then table.insert(family.columns, column) end
    end
    mark_code(family)
    if section.spec.hierarchy then require("xperf.report.hierarchy")(family, options) end
    if stacks and section.graph then attach_graphs(family, stacks, options) end
    families[i] = family
  end
  return families
end
