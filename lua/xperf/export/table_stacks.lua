---Flames of the tables that scripts print, where a key is a stack. The other keys become root frames.
local text = require("xperf.core.text")

local UNITS = { duration = "nanoseconds", size = "bytes" }

---@class xperf.Table
---@field stack_rows? {rows: table[], keys: xperf.Column[], sums: xperf.Column[]} Internal. All of them,
---  whatever the limit.

---@param rows table[]
---@param column xperf.Column
---@return (fun(row: table): number)? weigh Nothing if a weight is negative or has a fraction.
local function weigher(rows, column)
  local function weigh(row)
    local value = row[column.name]
    return getmetatable(value) == "stats" and value.sum or type(value) == "cdata" and value.number or value
  end
  for _, row in ipairs(rows) do
    if weigh(row) < 0 or weigh(row) % 1 ~= 0 then return nil end
  end
  return weigh
end

---@param flame xperf.Flame
---@param keys xperf.Column[]
---@param row table
---@param frame_of table<xperf.Symbol, integer>
---@return integer node
local function add_path(flame, keys, row, frame_of)
  local roots, stacks = {}, {}
  for _, column in ipairs(keys) do
    local is_stack = getmetatable(row[column.name]) == "stack"
    local key = is_stack and row[column.name] or text.cell(row[column.name], column.format)
    table.insert(is_stack and stacks or roots, key)
  end
  local node = flame:root(roots)
  for _, stack in ipairs(stacks) do
    if stack.cut then node = flame.stacks:call(node, flame:cut_frame()) end
    for i = #stack, 1, -1 do
      local symbol = stack[i].sym
      frame_of[symbol] = frame_of[symbol] or flame:code_frame(symbol, flame:name_of(symbol))
      node = flame.stacks:call(node, frame_of[symbol])
    end
  end
  return node ~= 0 and node or flame:root({ "[no stack]" })
end

---@param tbl xperf.Table
---@param style xperf.FlameStyle
---@return xperf.Flame?
return function(tbl, style)
  local source = tbl.stack_rows
  if not source then return nil end
  local flame, weighers, frame_of = require("xperf.export.flame").new(style), {}, {}
  for _, column in ipairs(source.sums) do
    local weigh = (style.all_events or not weighers[1]) and weigher(source.rows, column)
    if weigh then
      table.insert(weighers, weigh)
      table.insert(flame.tracks, { measure = #weighers, labels = {} })
      table.insert(flame.measures,
        { name = text.inert(column.title or column.name), unit = UNITS[column.format] or "count" })
    end
  end
  for _, row in ipairs(source.rows) do
    local node = add_path(flame, source.keys, row, frame_of)
    for track, weigh in ipairs(weighers) do flame.stacks:add(track, node, weigh(row)) end
  end
  flame.title = text.inert(tbl.title or tbl.name)
  return flame:finish()
end
