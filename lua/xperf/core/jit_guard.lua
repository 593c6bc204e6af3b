---Now and then LuaJIT cannot fit a branch of a long trace into the registers ("coalescing too complex"). It then
---compiles that branch again each time it is taken, which is far slower than not compiling at all. Starting afresh
---gives other traces.
local guard = {}

local MOST_FAILURES, FRESH_STARTS, SETTLED = 16, 3, 200

local branch, failures, stuck, flushes, batches = 0, {}, false, 0, 0

local listener

local function observe(what, trace, code, position, parent, exit)
  if listener then listener(what, trace, code, position) end
  if what == "start" then
    branch = parent and exit >= 0 and parent * 2 ^ 16 + exit or 0
  elseif what == "abort" and branch ~= 0 then
    failures[branch] = (failures[branch] or 0) + 1
    stuck = stuck or failures[branch] > MOST_FAILURES
  end
end

---LuaJIT tells only one function about its traces, so another has to hear of them here.
---@param other? fun(what: string, trace: integer, code: function, position: integer)
function guard.listen(other)
  listener = other or listener
  jit.attach(observe, "trace") ---@diagnostic disable-line: undefined-field
end

function guard.watch()
  -- A hook's trace is long, and each tail call in it counts as an unrolled loop. Other code only compiles slower so.
  jit.opt.start("maxrecord=16000", "maxirconst=2000", "maxsnap=2000", "loopunroll=100")
  guard.listen()
end

---To be called between batches, since traces cannot be flushed while one is being compiled.
function guard.mend()
  -- The first traces follow samples for which everything is new, and the usual path is then a slower branch.
  -- Starting afresh once halves the time of a hook that sums by symbol: 0.24 s for three million samples, not 0.51.
  batches = batches + 1
  if batches == SETTLED then jit.flush() end
  if not stuck then return end
  failures, stuck, flushes = {}, false, flushes + 1
  -- Without this optimisation, branches inherit far fewer values.
  if flushes == FRESH_STARTS then jit.opt.start("-sink") end
  jit.flush()
end

return guard
