---Notices when a thread changes its id. One that calls exec takes over the id of its process's first thread, once
---all the others have ended.
local execs = {}

---@param on_move fun(old: integer, new: integer)
---@return table<string, xperf.SampleHook> hooks By the kind of record.
function execs.watch(on_move)
  ---@type table<integer, table<integer, true>> By process, its running threads but the first.
  local later_threads = {}
  local hooks = {}

  local function add_thread(pid, tid)
    later_threads[pid] = later_threads[pid] or {}
    later_threads[pid][tid] = true
  end

  function hooks.fork(s)
    local pid, tid = s.fields.pid, s.fields.tid
    if tid == pid then later_threads[pid] = nil else add_thread(pid, tid) end
  end

  function hooks.exit(s)
    local pid, tid = s.fields.pid, s.fields.tid
    local threads = later_threads[pid]
    if not threads then return end
    threads[tid] = nil
    if not next(threads) then later_threads[pid] = nil end
  end

  function hooks.comm(s)
    local fields = s.fields
    -- A thread that was there before the recording is announced only by its name.
    if fields.tid ~= fields.pid then return add_thread(fields.pid, fields.tid) end
    local survivor = fields.exec and next(later_threads[fields.pid] or {})
    if not survivor then return end
    later_threads[fields.pid] = nil
    on_move(survivor, fields.pid)
  end

  return hooks
end

return execs
