-- Walks back from the end of a command. A thread is on the path back to its last wait that another thread ended;
-- before that the waker is, and before a thread's start its parent is.
local xperf = require("xperf")

local script = xperf.script {
  about = "The chain of processes and threads that set a command's length",
  options = { top = { type = "count", default = 15, about = "Show only this many stacks" } },
}
local by_stack = xperf.hist {
  name = "stacks", title = "On the path, by stack", keys = { "command", "state", "stack" },
  fields = { { name = "time", format = "duration" } },
}

local threads, arguments, root, last = {}, {}, nil, nil -- the first two by thread

-- A thread's `programs` are what it ran: its parent's until an exec, and each with the time when it began.
-- Times count from the first sample, so a wait that this sample ends began before 0.
local function thread_of(s, tid)
  threads[tid] = threads[tid] or { samples = {}, programs = { { since = -math.huge, command = s.comm, pid = s.pid } } }
  return threads[tid]
end

local function program_at(thread, time)
  for i = #thread.programs, 2, -1 do
    if thread.programs[i].since < time then return thread.programs[i] end
  end
  return thread.programs[1]
end

script:on_fork(function(s)
  local parent = s.time > 0 and threads[s.fields.ptid]
  if not parent then return end
  local inherited = parent.programs[#parent.programs]
  threads[s.fields.tid] = { samples = {}, programs = { inherited }, parent = parent, born = s.time }
end)

script:on_exit(function(s)
  local thread = threads[s.fields.tid]
  if not (thread and thread.parent) then return end
  thread.ended, thread.parent.ended_children = s.time, thread.parent.ended_children or {}
  table.insert(thread.parent.ended_children, thread)
end)

script:on("syscalls:sys_enter_execve", { optional = true, args = { argv = "argv:string[]" } }, function(s)
  arguments[s.tid] = s.fields.argv and table.concat(s.fields.argv, " ")
end)

script:on_comm(function(s)
  if not s.fields.exec then return end
  local tid = s.fields.tid
  local program = { since = s.time, command = arguments[tid] or s.fields.comm, pid = s.fields.pid }
  table.insert(thread_of(s, tid).programs, program)
  arguments[tid], root = nil, root or s.fields.pid
end)

script:on("wall", { stacks = true, period = 250000 }, function(s)
  local thread, fields = thread_of(s, s.tid), s.fields
  local ended = s.time - fields.delay
  local sample = { ended = ended, period = s.period, state = fields.state, wait = fields.wait, stack = s.stack,
    waker = threads[fields.waker] }
  -- A thread's samples come nearly in the order in which they ended.
  local at = #thread.samples + 1
  while at > 1 and thread.samples[at - 1].ended > ended do at = at - 1 end
  table.insert(thread.samples, at, sample)
  thread.first = math.min(thread.first or ended, ended - s.period)
  root = root or s.pid
  if s.pid == root and (not last or ended >= last.time) then last = { thread = thread, time = ended } end
end)

-- The position of the last sample, or child, that ended at or before a time.
local function position_at(samples, time)
  local low, high = 0, #samples
  while low < high do
    local middle = math.ceil((low + high) / 2)
    if samples[middle].ended <= time then low = middle else high = middle - 1 end
  end
  return low
end

-- Shares out a step's time among its thread's samples, and gives the part that was not spent running.
local function explain(thread, from, to, command)
  local samples, shares, total = thread.samples, {}, 0
  for i = position_at(samples, from) + 1, math.min(position_at(samples, to) + 1, #samples) do
    local sample = samples[i]
    shares[sample] = math.max(math.min(sample.ended, to) - math.max(sample.ended - sample.period, from), 1)
    total = total + shares[sample]
  end
  local waiting = 0
  for sample, share in pairs(shares) do
    local time = (to - from) * share / total
    by_stack:add(command, sample.state, sample.stack, time)
    waiting = waiting + (sample.state == "running" and 0 or time)
  end
  if total == 0 then by_stack:add(command, "running", "[unsampled]", to - from) end
  return waiting
end

-- Children that ended while their parent was awake woke nobody, yet it may have been waiting for them as well. Of
-- those and the waker, the one that lasted longest is taken to be what it needed.
local function longest_awaited(thread, waker, woken, time)
  local function life(task, ended) return ended - (task.born or 0) end
  local children = waker.parent == thread and thread.ended_children or {}
  for i = position_at(children, woken) + 1, position_at(children, time) do
    local child = children[i]
    if child.ended < time and life(child, child.ended) > life(waker, woken) then
      waker, woken = child, child.ended
    end
  end
  return woken, waker
end

-- Where a thread's step that ends at a time began, and the thread that was on the path before it.
local function step_back(thread, time)
  for i = position_at(thread.samples, time), 1, -1 do
    local sample = thread.samples[i]
    local waker = sample.ended < time and sample.waker
    -- A vfork's wait for its child's exec is part of the parent's own work.
    local is_vfork = waker and sample.wait == "child" and (waker.ended or math.huge) > sample.ended
    if waker and not is_vfork then return longest_awaited(thread, waker, sample.ended, time) end
  end
  return math.min(thread.born or thread.first or time, time), thread.parent
end

script:on_finish(function()
  local rows, row_of, total = {}, {}, { command = "total", time = 0, running = 0, waiting = 0 }
  local thread, time = last and last.thread, last and last.time
  while thread do
    local program = program_at(thread, time)
    local from, earlier = step_back(thread, time)
    if program.since > from then from, earlier = program.since, thread end
    local row = row_of[program] or { command = program.command, pid = program.pid, time = 0, running = 0, waiting = 0 }
    if not row_of[program] then row_of[program], rows[#rows + 1] = row, row end
    local waiting = explain(thread, from, time, program.command)
    for _, sum in ipairs({ row, total }) do
      sum.time, sum.waiting = sum.time + time - from, sum.waiting + waiting
      sum.running = sum.time - sum.waiting
    end
    row.start, thread, time = from, earlier, from
  end
  for _, row in ipairs(rows) do row.start = row.start - time end
  local columns = { { name = "pid", format = "id" }, "command" }
  for i, name in ipairs({ "start", "time", "running", "waiting" }) do
    table.insert(columns, i, { name = name, format = "duration" })
  end
  local path = xperf.table { name = "path", title = "The critical path", columns = columns, rows = rows,
    totals = total }
  xperf.write({ path:sort("start") })
  by_stack:print { limit = script.options.top }
end)
return script
