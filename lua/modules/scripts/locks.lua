-- A wait for a lock is billed to the threads that held it meanwhile, at the stacks where they spent that time. The
-- stack at the unlock would not do: by then a function that ends in unlocking has left it.
local xperf = require("xperf")

local script = xperf.script {
  about = "Contended locks: the time lost to each, who waited, and what the holder was doing",
  options = { top = { type = "count", default = 10, about = "Show only this many rows of each table" } },
}
local WAIT = { { name = "wait", format = "duration" } }
local locks = xperf.hist { name = "locks", keys = { "lock", "waiter_stack", "holder_stack" }, fields = WAIT }
local summary = xperf.hist { name = "summary", title = "In short", keys = { "lock", "waiter", "holder" },
  fields = WAIT }
local idle = xperf.hist { name = "idle", title = "Idle on conditions", keys = { "lock", "waiter" }, fields = WAIT }

local REMEMBERED, UNKNOWN = 256, "[unknown]"
local samples_of, holds_of, waiting = {}, {}, {} -- by thread, by lock, and by thread

-- Adds to a list that keeps only its newest entries.
local function remember(lists, key, entry)
  local list = lists[key] or { count = 0 }
  lists[key], list.count = list, list.count + 1
  list[list.count % REMEMBERED] = entry
end

-- Visits the entries that ended after a time, newest first.
local function each_since(list, time, visit)
  for i = list and list.count or 0, math.max((list and list.count or 0) - REMEMBERED + 1, 1), -1 do
    local entry = list[i % REMEMBERED]
    if entry.ended <= time or visit(entry) then return end
  end
end

-- Where a thread spent most of a stretch of time, since it last waited for the lock itself.
local function busiest_stack(tid, lock, from, to)
  local spent, busiest = {}, nil
  each_since(samples_of[tid], from, function(sample)
    if sample.lock == lock then return sample.ended <= to end
    local overlap = math.min(sample.ended, to) - math.max(sample.began, from)
    spent[sample.stack] = (spent[sample.stack] or 0) + math.max(overlap, 0)
    if not busiest or spent[sample.stack] > spent[busiest] then busiest = sample.stack end
  end)
  return busiest
end

local function bill(wait, holder, share)
  local time = wait.time * share
  locks:add(wait.name, wait.stack, holder or UNKNOWN, time)
  summary:add(wait.name, xperf.own_function(wait.stack), holder and xperf.own_function(holder) or UNKNOWN, time)
end

-- The last holder answers only for the time since the lock last changed hands.
local function finish(wait)
  local began, length, left = wait.ended - wait.length, math.max(wait.length, 1), 1
  local from = began
  each_since(holds_of[wait.lock], began, function(hold)
    local overlap = math.min(hold.ended, wait.ended) - math.max(hold.began, began)
    from = math.max(from, math.min(hold.ended, wait.ended))
    if overlap > 0 then bill(wait, hold.stack, overlap / length) end
    left = left - math.max(overlap, 0) / length
  end)
  local stack = busiest_stack(wait.holder, wait.lock, from, wait.ended)
  if left > 1e-9 then bill(wait, stack, left) end
  if wait.ended > from then remember(holds_of, wait.lock, { began = from, ended = wait.ended, stack = stack }) end
end

local function name_of(s)
  local variable = s.addr_sym
  return variable.known and variable.name or ("%s in %s"):format(s.addr.hex, s.comm)
end

-- Newer C libraries and Rust wait on a condition in a way that can look like a lock's.
local function is_idle(s)
  for _, frame in ipairs(s.stack) do
    local name = frame.sym.name
    if name:find("lll_lock") or name:find("[Mm]utex_?lock") or name:find("Mutex::") then return false end
    if name:find("pthread_cond_") or name:find("Condvar") then return true end
  end
  return s.fields.wait == "condition"
end

script:on("wall", { stacks = true, addresses = true }, function(s)
  local fields, ended, lock = s.fields, s.time - s.fields.delay, nil
  if (fields.wait == "lock" or fields.wait == "condition") and is_idle(s) then
    idle:add(name_of(s), xperf.own_function(s.stack), s.period)
  elseif fields.wait == "lock" then
    lock = s.pid .. s.addr.hex
    local wait = waiting[s.tid] or { lock = lock, name = name_of(s), stack = s.stack, time = 0 }
    wait.time, wait.ended, wait.length = wait.time + s.period, ended, fields.length
    wait.holder = fields.waker > 0 and fields.waker or fields.holder
    waiting[s.tid] = fields.finished == 0 and wait or nil
    if fields.finished == 1 then finish(wait) end
  end
  remember(samples_of, s.tid, { began = ended - s.period, ended = ended, stack = s.stack, lock = lock })
end)

-- A holder may end before the thread that it woke has run, so its samples stay a little longer.
local ended_before, ended_now = {}, {}
script:on_exit(function(s) table.insert(ended_now, s.fields.tid) end)
script:on_interval("10s", function()
  for _, tid in ipairs(ended_before) do samples_of[tid] = nil end
  ended_before, ended_now = ended_now, {}
end)

script:on_finish(function()
  for _, wait in pairs(waiting) do finish(wait) end
  locks:print { limit = script.options.top }
  for _, hist in ipairs({ summary, idle }) do
    if hist:table().count > 0 then hist:print { limit = script.options.top } end
  end
end)
return script
