---`script:span` and `script:sum`: checks what they are given, and keeps it for `compile`.
local expression = require("xperf.script.sums.expression")
local hist = require("xperf.hist")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local schema = require("xperf.module.schema")
local script_spans = require("xperf.samples.spans")

local declare = {}

local DEFAULT_SPAN_LIMIT, DEFAULT_ROW_LIMIT, LARGEST_LIMIT = 65536, 32768, 2 ^ 24

local TEXT, SWITCH = { type = "string" }, { type = "boolean" }
local TEXTS = { type = "list", of = TEXT }

---@param more table<string, xperf.Schema>
---@return xperf.Schema
local function events_with(more)
  more.event = { type = "string", required = true }
  more.filter, more.args, more.system_wide, more.optional = TEXT, { type = "map", of = TEXT }, SWITCH, SWITCH
  return { type = "list", of = { type = "either", forms = { TEXT, { type = "record", fields = more } } } }
end

local EVENTS, ENDS = events_with({}), events_with({ key = TEXTS })
local AGAIN = { type = "string", choices = { "restart", "ignore", "retime", "abandon" } }
local STARTS = events_with({ key = TEXTS, again = AGAIN })

local SPAN = { type = "record", fields = {
  from = STARTS, to = ENDS, drop = ENDS, key = { type = "list", of = TEXT, default = { "task.tid" } },
  name = TEXT, system_wide = SWITCH, partial = SWITCH, limit = { type = "integer", default = DEFAULT_SPAN_LIMIT },
} }

local SUM = { type = "record", fields = {
  name = TEXT, title = TEXT, filter = TEXT, limit = { type = "integer", default = DEFAULT_ROW_LIMIT },
  keys = { type = "list", default = {}, of = { type = "either", forms = { TEXT, { type = "record", fields = {
    name = { type = "string", required = true }, of = TEXTS, label = { type = "function" },
  } } } } },
  fields = { type = "list", default = {}, of = { type = "either", forms = { TEXT, { type = "record", fields = {
    name = { type = "string", required = true }, of = TEXT, format = TEXT, title = TEXT,
    combine = { type = "string", default = "sum", choices = { "sum", "mean", "min", "max", "distribution", "count" } },
  } } } } },
} }

---An event as a declaration names it. It is also a hook, by which the event is recorded and looked for.
---@class xperf.SumSite: xperf.Hook
---@field where xperf.Place
---@field filter? xperf.SumNode
---@field key xperf.SumNode[]
---@field again "restart"|"ignore"|"retime"|"abandon"

---The spans between two events, for `script:sum` to sum.
---@class xperf.DeclaredSpans
---@field package declared xperf.SpanDeclaration

---@class xperf.SpanDeclaration
---@field name string On a timeline.
---@field from xperf.SumSite[]
---@field to xperf.SumSite[]
---@field drop xperf.SumSite[]
---@field partial boolean
---@field limit integer

---@class xperf.SumDeclaration
---@field where xperf.Place
---@field hist xperf.Hist
---@field spans? xperf.SpanDeclaration
---@field sites xperf.SumSite[] Where it sums events, not spans.
---@field filter? xperf.SumNode
---@field keys xperf.SumNode[] One for each word of a row's key.
---@field columns {width: integer, label: function?}[] How many of those words each of the hist's keys takes.
---@field amounts xperf.SumNode[]
---@field combines xperf.Combine[]
---@field limit integer

---@class xperf.Declarations
---@field spans xperf.SpanDeclaration[]
---@field sums xperf.SumDeclaration[]
---@field options table<string, any> The script's.
---@field running? xperf.RunningSums|xperf.MadeUpSums
---@field watched? {sums: integer[], time: number} The sums that tell of each span, and when those now in them ended.
---@field package hook fun(): xperf.Hook Adds one, which does nothing.
local Declarations = {}
Declarations.__index = Declarations

---@param options table<string, any>
---@param hook fun(): xperf.Hook
---@return xperf.Declarations
function declare.new(options, hook)
  return setmetatable({ spans = {}, sums = {}, options = options, hook = hook }, Declarations)
end

---@package
---@param texts string[]
---@param where xperf.Place
---@return xperf.SumNode[]
function Declarations:parse_all(texts, where)
  local nodes = {}
  for i, text in ipairs(texts) do nodes[i] = expression.parse(text, self.options, where) end
  return nodes
end

---@package
---@param given any[]
---@param shared {key: string[], system_wide: boolean?}
---@param where xperf.Place
---@return xperf.SumSite[]
function Declarations:sites(given, shared, where)
  local sites = {}
  for i, entry in ipairs(given) do
    entry = type(entry) == "table" and entry or { event = entry }
    local site = self.hook() --[[@as xperf.SumSite]]
    site.event, site.where, site.again, site.summed = entry.event, where, entry.again or "restart", true
    site.needs = { system_wide = entry.system_wide or shared.system_wide, optional = entry.optional, args = entry.args }
    site.filter = entry.filter and expression.parse(entry.filter, self.options, where)
    site.key = self:parse_all(entry.key or shared.key, where)
    sites[i] = site
  end
  return sites
end

---Notes what the events have to be recorded with, for an expression to be worked out.
---@param node xperf.SumNode
---@param starts xperf.SumSite[]
---@param ends xperf.SumSite[]
local function note_needs(node, starts, ends)
  expression.walk(node, function(part)
    if part.op == "name" and part.name == "stack" and part.scope ~= "fields" then
      for _, site in ipairs(part.side == "to" and ends or starts) do site.needs.stacks = true end
    end
    if part.op ~= "file" then return end
    local field, descriptor = expression.recorded_file(part)
    for _, site in ipairs(field and lists.append(lists.copy(starts), ends) or {}) do
      site.needs.files = maps.merge(site.needs.files or {}, { [field] = descriptor })
    end
  end)
end

---@param limit integer
---@param where xperf.Place
---@return integer
local function checked_limit(limit, where)
  if limit < 1 or limit > LARGEST_LIMIT then where:at("limit"):fail("a limit is from 1 to %d", LARGEST_LIMIT) end
  return limit
end

---@param given table
---@param where xperf.Place
---@return xperf.DeclaredSpans
function Declarations:span(given, where)
  local spec = schema.check(SPAN, given, where)
  ---@type table<string, any>
  local declared = { partial = spec.partial or false, limit = checked_limit(spec.limit, where) }
  for _, role in ipairs({ "from", "to", "drop" }) do
    declared[role] = self:sites(spec[role] or {}, spec, where:at(role))
    if role ~= "drop" and not declared[role][1] then where:fail("'%s' is missing; it names an event", role) end
    for _, site in ipairs(declared[role]) do
      if #site.key == 0 or #site.key ~= #declared.from[1].key then
        site.where:fail("each event of a span needs a key, and all keys the same number of parts")
      end
      if site.again == "abandon" and not declared.partial then
        site.where:fail('again = "abandon" counts the open span as a partial one, so it needs partial = true')
      end
      for _, node in ipairs({ site.filter or site.key[1], unpack(site.key) }) do note_needs(node, { site }, {}) end
    end
  end
  declared.name = spec.name or declared.from[1].event
  table.insert(self.spans, declared)
  script_spans.enrol({
    lose = function()
      if self.running then self.running:lose_spans() end
    end,
    move_thread = function(old, new)
      if self.running then self.running.engine:move_thread(old, new) end
    end,
    left_out = function(why) return self.running and self.running:spans_left_out(why) or 0 end,
  })
  return setmetatable({ declared = declared }, { __metatable = "spans" })
end

---@param text string Such as "to.fields.count".
---@return string
local function column_name(text)
  return text:match("^[%a.]*%.([%w_]+)$") or text
end

---@package
---@param declared xperf.SumDeclaration
---@param keys any[]
---@return string[] names
function Declarations:add_keys(declared, keys)
  local names, where = {}, declared.where:at("keys")
  for i, key in ipairs(keys) do
    key = type(key) == "table" and key or { name = column_name(key), of = { key } }
    local parts = self:parse_all(key.of or { key.name }, where)
    if #parts ~= 1 and not key.label then
      where:fail("the key '%s' needs one value, or a label for several", key.name)
    end
    table.move(parts, 1, #parts, #declared.keys + 1, declared.keys)
    names[i], declared.columns[i] = key.name, { width = #parts, label = key.label }
  end
  return names
end

---@package
---@param declared xperf.SumDeclaration
---@param fields any[]
---@return table[] fields As a hist takes them.
function Declarations:add_fields(declared, fields)
  local listed, where, distributions = {}, declared.where:at("fields"), 0
  for i, field in ipairs(fields) do
    field = type(field) == "table" and field or { name = column_name(field), of = field, combine = "sum" }
    local amount = field.of or field.name
    if field.combine ~= "count" then
      table.insert(declared.amounts, expression.parse(amount, self.options, where))
      table.insert(declared.combines, field.combine == "mean" and "sum" or field.combine)
    end
    distributions = distributions + (field.combine == "distribution" and 1 or 0)
    local format = field.format or amount == "duration" and "duration" or nil
    listed[i] = { name = field.name, combine = field.combine, title = field.title, format = format }
  end
  if distributions > 1 then where:fail("a sum has one distribution at most; declare another sum for the next") end
  return listed
end

---The hist gets its rows when they are asked for.
---@package
---@param rows xperf.Hist
function Declarations:collect_before_reading(rows)
  for _, method in ipairs({ "rows", "table" }) do
    local read = rows[method]
    rawset(rows, method, function(...)
      if self.running then self.running:collect() end
      return read(...)
    end)
  end
end

---@param source xperf.DeclaredSpans|string|table
---@param given? table
---@param where xperf.Place
---@return xperf.Hist
function Declarations:sum(source, given, where)
  local spec, spans = schema.check(SUM, given or {}, where), getmetatable(source) == "spans" and source.declared or nil
  local declared = {
    where = where, spans = spans, keys = {}, columns = {}, amounts = {}, combines = {},
    sites = spans and {} or self:sites(schema.check(EVENTS, source, where), { key = {} }, where),
    filter = spec.filter and expression.parse(spec.filter, self.options, where:at("filter")),
    limit = checked_limit(spec.limit, where),
  }
  if not (spans or declared.sites[1]) then where:fail("name what to sum first: an event, or a script:span") end
  local keys, fields = self:add_keys(declared, spec.keys), self:add_fields(declared, spec.fields)
  declared.hist = hist.declared_at(where, { name = spec.name, title = spec.title, keys = keys, fields = fields })
  local starts, ends = spans and spans.from or declared.sites, spans and spans.to or {}
  for _, nodes in ipairs({ declared.keys, declared.amounts, { declared.filter } }) do
    for _, node in ipairs(nodes) do note_needs(node, starts, ends) end
  end
  self:collect_before_reading(declared.hist)
  table.insert(self.sums, declared)
  return declared.hist
end

---Tells of each span as it ends. A sum by length and thread does that, since it is emptied after each event.
---@param tell fun(name: string, tid: integer, from: number, to: number)
function Declarations:watch_spans(tell)
  local watched = { sums = {}, time = 0 }
  for i, declared in ipairs(self.spans) do
    local function label(duration, tid)
      tell(declared.name, tid, watched.time - duration, watched.time)
      return ""
    end
    local key = { name = "span", of = { "duration", "from.task.tid" }, label = label }
    self:sum(setmetatable({ declared = declared }, { __metatable = "spans" }), { keys = { key } }, declared.to[1].where)
    watched.sums[i], self.watched = #self.sums, watched
  end
end

---From now on the hists are filled before each hook that is likely to print them.
---@param running xperf.RunningSums|xperf.MadeUpSums
---@param hooks table<string, xperf.Hook[]> The script's.
function Declarations:run_by(running, hooks)
  self.running = running
  for _, kind in ipairs({ "interval", "finish" }) do
    for _, hook in ipairs(hooks[kind]) do
      local call = hook.call
      function hook.call(time) running:with_rows(call, time) end
    end
  end
end

return declare
