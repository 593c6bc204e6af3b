---`xperf.samples`: a recording's samples in time order, with the filters of a query.
---
---A query tests its conditions after counting, once for each distinct subject. Here a sample has to be judged as it
---comes, so each condition reads its subject from the sample and remembers its verdict on that.
local filters = require("xperf.query.filters")
local input = require("xperf.samples.input")
local iterator = require("xperf.samples.iterator")
local keys = require("xperf.query.key")
local maps = require("xperf.maps")
local places = require("xperf.module.place")
local quality = require("xperf.samples.quality")
local schema = require("xperf.module.schema")
local shape = require("xperf.stacks.shape")
local suggest = require("xperf.suggest")

local samples = {}

local OPTIONS = { type = "record", fields = maps.merge({ stacks = shape.schema, where = filters.where_schema },
  filters.schema_fields) }

---@param condition xperf.Condition
---@return fun(sample: xperf.Sample): boolean
local function sample_test(condition)
  local key = condition.key
  local subject_of, verdicts = key.source.of_sample --[[@as function]], setmetatable({}, { __mode = "k" })
  local function judge(subject)
    local value = subject
    if key.value then value = key.value(subject, key.argument) end
    if value == nil or value ~= value then value = key.default end
    return condition.accepts(value) and true or false
  end
  if key.source.per_sample or key.source.changes then
    return function(sample) return judge(subject_of(sample, key.argument)) end
  end
  return function(sample)
    local subject = subject_of(sample, key.argument)
    if verdicts[subject] == nil then verdicts[subject] = judge(subject) end
    return verdicts[subject]
  end
end

---@param options table<string, any>
---@param session xperf.Session
---@param place xperf.Place
---@return (fun(sample: xperf.Sample): boolean)? # Nothing if the engine's own filters are all that is asked for.
local function test_of(options, session, place)
  local on_symbols = { symbol_filter = options.symbol_filter, hide_unresolved = options.hide_unresolved }
  local conditions, find_key = filters.of_options({ rows = "samples" }, on_symbols), keys.finder(session:field_names())
  for _, word in ipairs(schema.keys(options.where or {})) do
    local key, known = find_key(word)
    local own_place = place:at("where"):at(word)
    if not key then return own_place:fail("%s", suggest.unknown("key", word, known or {})) end
    if not key.source.of_sample then own_place:fail("'%s' is no key of single samples; use xperf.query", word) end
    table.insert(conditions, filters.where(key, options.where[word]))
  end
  local test
  for _, condition in ipairs(conditions) do
    local earlier, own = test, sample_test(condition)
    test = earlier and function(sample) return earlier(sample) and own(sample) end or own
  end
  return test
end

---The recording's quality notes go to standard error when the loop reaches the end.
---@param path? string By default perf.data, or a pipe on standard input.
---@param options? table<string, any> The filters and symbol options of `xperf.query`: `comms`, `dsos`, `symbols`,
---  `pid`, `tid`, `cpu`, `time`, `where`, `stacks` and the rest.
---@return fun(): xperf.Sample?
function samples.over(path, options)
  if path ~= nil and type(path) ~= "string" then error("xperf.samples needs the path of a recording", 2) end
  local place = places.of_caller(2)
  options = schema.check(OPTIONS, options or {}, place)
  local session, stacks = input.open(path, options), shape.of({}, options.stacks)
  if stacks then stacks:stream(session) end
  return iterator.of_session(session, function()
    require("xperf.formats.present").notes(quality(session), {})
  end, test_of(options, session, place))
end

return samples
