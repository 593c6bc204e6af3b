---`xperf.query` of saved counts. Keys are `time`, `cgroup` and those of one scope; each event and metric is a column.
local counting = require("xperf.counting")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local suggest = require("xperf.suggest")
local tables = require("xperf.table")

-- The finest scope comes first.
local SCOPE_KEYS = { "tid", "pid", "comm", "cpu", "core", "die", "socket", "node" }
local SCOPE_OPTIONS = {
  tid = "per_thread", pid = "per_thread", comm = "per_thread", cpu = "no_aggr", core = "per_core", die = "per_die",
  socket = "per_socket", node = "per_node",
}
local IS_KEY = lists.set(lists.append({ "time", "cgroup" }, SCOPE_KEYS))
local APPLIES = lists.set({ "name", "title", "group_by", "columns", "filter", "order_by", "limit" })

---@class xperf.CountPivot
---@field keys string[]
---@field columns xperf.Column[]
---@field described table<string, xperf.Column>
---@field rows table[]
---@field row_of table<string, table> By the values of the keys.
---@field filled table<string, true> Cells, by row and column.
local Pivot = {}
Pivot.__index = Pivot

---@param column xperf.Column
function Pivot:add_column(column)
  if not self.described[column.name] then table.insert(self.columns, column) end
  self.described[column.name] = self.described[column.name] or column
end

---@param source table A row of `counters` or `metrics`.
---@param name string Of its column.
---@param is_additive boolean
function Pivot:put(source, name, is_additive)
  local own, words = {}, {}
  for i, key in ipairs(self.keys) do own[key], words[i] = source[key], tostring(source[key]) end
  local identity = table.concat(words, "\0")
  if not self.row_of[identity] then
    self.row_of[identity] = own
    table.insert(self.rows, own)
  end
  local row, cell = self.row_of[identity], identity .. "\0" .. name
  local value, reason = source.value, source.reason
  if self.filled[cell] and is_additive then
    value = row[name] and row[name] + (value or 0) or value
  elseif self.filled[cell] then
    value, reason = nil, "it cannot be summed; group by every key of its scope"
  end
  row[name], self.filled[cell] = value, true
  if not value then row.reason = row.reason or ("%s: %s"):format(name, reason) end
end

---@param tbl xperf.Table `counters` or `metrics`.
---@param wanted fun(name: string): boolean
---@param place xperf.Place Of the keys.
function Pivot:add(tbl, wanted, place)
  for _, key in ipairs(self.keys) do
    if not tbl:has(key) then place:fail("these counts cannot be divided by '%s' here", key) end
    self:add_column(tbl:column(key))
  end
  local abouts = tbl:vector("about")
  for position, source in ipairs(tbl:plain().rows) do
    local about = abouts:value(position)
    local name, variant = about.event or about.metric, about.pmu or about.context
    if wanted(name) then
      local is_additive = about.event ~= nil and not about.sampled
      name = variant and ("%s (%s)"):format(name, variant) or name
      self:add_column({ name = name, format = "number", combine = is_additive and "sum" or nil })
      self:put(source, name, is_additive)
    end
  end
end

---Reads the counts once.
---@param path string
---@param spec xperf.SectionSpec
---@param metrics? string[] Only these are added. By default, the events and the metrics that were saved are.
---@return xperf.CountingResult
function Pivot:read(path, spec, metrics)
  local has_key, scope = lists.set(self.keys), nil
  for _, key in ipairs(SCOPE_KEYS) do scope = scope or has_key[key] and SCOPE_OPTIONS[key] end
  local known = maps.copy(self.described)
  local function is_new(name) return not known[name] end
  local options = { input = path, metrics = metrics, summary = not has_key.time, [scope or "total"] = true }
  return counting.replay(options, function(document)
    if document.counting.time and not has_key.time then return end
    self:add(document.tables[1], is_new, spec.places.group_by)
    self:add(document.tables[2], is_new, spec.places.group_by)
  end)
end

---@param column table
---@return boolean
local function is_new_column(column)
  return (column.formula or column.value or column.share_of) ~= nil
end

---@param spec xperf.SectionSpec
---@return string[] keys
---@return table[] columns Those that are no keys.
local function keys_and_columns(spec)
  local keys, columns = lists.copy(spec.group_by or {}), {}
  for i, key in ipairs(keys) do
    if not IS_KEY[key] then spec.places.group_by:at(i):fail("%s", suggest.unknown("key of counts", key, IS_KEY)) end
  end
  for _, column in ipairs(spec.columns or {}) do
    column = type(column) == "string" and { name = column } or column
    if IS_KEY[column.name] then table.insert(keys, column.name) else table.insert(columns, column) end
  end
  return lists.unique(keys), columns
end

---@param path string
---@param spec xperf.SectionSpec
---@param given table<string, any> The keys that the caller wrote.
---@return xperf.Table
return function(path, spec, given)
  for _, key in ipairs(maps.sorted_keys(given)) do
    if not APPLIES[key] then spec.places.name:fail("%s holds counts, to which '%s' does not apply", path, key) end
  end
  local keys, chosen = keys_and_columns(spec)
  local pivot = setmetatable({ keys = keys, columns = {}, described = {}, rows = {}, row_of = {}, filled = {} }, Pivot)
  local result, metrics = pivot:read(path, spec), {}
  for _, column in ipairs(chosen) do
    if not pivot.described[column.name] and not is_new_column(column) then table.insert(metrics, column.name) end
  end
  if metrics[1] then pivot:read(path, spec, metrics) end

  local made = tables.new({ columns = pivot.columns, rows = pivot.rows, name = spec.name or "counts" })
  local shown = lists.copy(keys)
  for _, column in ipairs(chosen) do
    if is_new_column(column) then made = made:add(column) end
    table.insert(shown, is_new_column(column) and column.name or column)
  end
  if chosen[1] then made = made:select(shown) end
  if spec.filter then made = made:filter(spec.filter) end
  if spec.order_by then made = made:sort(unpack(spec.order_by)) end
  if spec.limit then made = made:limit(spec.limit) end
  made.title, made.notes, made.measured = spec.title, result.notes, result.document.measured
  return made
end
