---`xperf.samples`: a recording's samples in time order, for a `for` loop.
local cuts = require("xperf.samples.cuts")
local input = require("xperf.samples.input")
local maps = require("xperf.maps")
local numbers = require("xperf.core.numbers")
local sample_view = require("xperf.core.sample_view")
local shape = require("xperf.stacks.shape")
local spans = require("xperf.samples.spans")

local iterator = {}

local SAMPLE, LOST = numbers.RECORD.sample, numbers.RECORD.lost

local OPTIONS = { type = "record", fields = maps.merge({ stacks = shape.schema }, input.schema_fields) }

---@param session xperf.Session
---@param at_end fun()
---@return fun(): xperf.Sample?
function iterator.of_session(session, at_end)
  local view = sample_view.new(session)
  view:select_record(LOST)
  local filtered = view:mark_hidden()
  local rows, count, ended, at = nil, 0, false, 0

  local function refill()
    while not ended do
      spans.guard(view)
      rows, count, ended = view:pull()
      at = 0
      if count > 0 then return true end
      if ended then
        view:pass_time(view:last_wanted(0, view:latest_time()) or 0)
        at_end()
      end
    end
    return false
  end

  local function next_sample()
    if at == count and not refill() then return nil end
    local row = rows + at
    at = at + 1
    if filtered then cuts.watch(view) end -- another recording may have had its turn
    if row.type ~= SAMPLE then
      spans.lose_all()
    elseif row.hidden == 0 then
      return view:wrap(row)
    else
      cuts.hide(view, row, view:is_of_other_task(row))
    end
    return next_sample()
  end
  return next_sample
end

---The recording's quality notes go to standard error when the loop reaches the end.
---@param path? string By default perf.data, or a pipe on standard input.
---@param options? table<string, any> The filters and symbol options of `xperf script`, by their long names.
---@return fun(): xperf.Sample?
function iterator.over(path, options)
  if path ~= nil and type(path) ~= "string" then error("xperf.samples needs the path of a recording", 2) end
  options = options
    and require("xperf.module.schema").check(OPTIONS, options, require("xperf.module.place").of_caller(2))
  local session = input.open(path, options or {})
  local stacks = shape.of({}, options and options.stacks)
  if stacks then stacks:stream(session) end
  return iterator.of_session(session, function()
    require("xperf.table.present").notes(require("xperf.samples.quality")(session), {})
  end)
end

return iterator
