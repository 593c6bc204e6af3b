---A session's samples in time order, for a `for` loop.
local cuts = require("xperf.samples.cuts")
local numbers = require("xperf.core.numbers")
local sample_view = require("xperf.core.sample_view")
local spans = require("xperf.samples.spans")

local iterator = {}

local SAMPLE, LOST = numbers.RECORD.sample, numbers.RECORD.lost

---@param session xperf.Session
---@param at_end fun()
---@param keeps? fun(sample: xperf.Sample): boolean A further filter.
---@return fun(): xperf.Sample?
function iterator.of_session(session, at_end, keeps)
  local view = sample_view.new(session)
  view:select_record(LOST)
  local filtered = view:mark_hidden() or keeps ~= nil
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
    elseif row.hidden == 0 and (not keeps or keeps(view:wrap(row))) then
      return view:wrap(row)
    else
      cuts.hide(view, row, view:is_of_other_task(row))
    end
    return next_sample()
  end
  return next_sample
end

return iterator
