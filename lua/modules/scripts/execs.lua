local xperf = require("xperf")

local script = xperf.script {
  about = "Each program that is run: its arguments, how long it took, and how it ended",
  options = {
    min = { type = "duration", default = "0", about = "Ignore programs that end sooner" },
    failed = { type = "boolean", about = "Show only the programs whose status is not 0" },
  },
}
local rows, running, parents = {}, {}, {}

-- As a shell would need it.
local function quoted(word)
  return (word == "" or word:find("[^%w\128-\255_@%%+=:,./-]")) and "'" .. word:gsub("'", [['\'']]) .. "'" or word
end

local function finish(pid, time, status, reason)
  local row = running[pid]
  if not row then return end
  running[pid], row.duration, row.status, row.reason = nil, time - row.start, status, reason
  if row.duration >= script.options.min and not (script.options.failed and (status or 0) == 0) then
    rows[#rows + 1] = row
  end
end

script:on_fork({ system_wide = true }, function(s)
  if s.fields.tid == s.fields.pid then parents[s.fields.pid] = s.fields.ppid end
end)

script:on("sched:sched_process_exec", { args = { argv = "$cmdline", parent = "$task->real_parent->tgid" } }, function(s)
  finish(s.pid, s.time, nil, "it went on to run another program")
  local words = s.fields.argv or { s.fields.filename }
  for i, word in ipairs(words) do words[i] = quoted(word) end
  -- The kernel's own ids are not those of a pid namespace.
  local ppid = s.fields.pid == s.pid and s.fields.parent or parents[s.pid]
  running[s.pid] = { pid = s.pid, ppid = ppid, argv = table.concat(words, " "), start = s.time }
end)

local ENDING = { code = "$task->exit_code", threads = "$task->signal->live.counter" }

script:on("sched:sched_process_exit", { args = ENDING }, function(s)
  local signal = s.fields.code % 128
  if s.fields.threads == 0 then
    finish(s.pid, s.time, signal > 0 and 128 + signal or math.floor(s.fields.code / 256))
  end
end)

script:on_finish(function(time)
  for pid in pairs(running) do finish(pid, time, nil, "it was still running") end
  table.sort(rows, function(a, b) return a.start < b.start end)
  local columns = {
    { name = "pid", format = "id" }, { name = "ppid", format = "id" }, { name = "duration", format = "duration" },
    "status", "argv",
  }
  xperf.write(xperf.table { name = "execs", columns = columns, rows = rows })
end)
return script
