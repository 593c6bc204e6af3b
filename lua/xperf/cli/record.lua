local control = require("xperf.event.control")
local fail = require("xperf.fail")
local sink = require("xperf.core.sink")

local SIGUSR2 = 12

---Waits for the end, taking snapshots and switching files on the way.
---@param recording xperf.Recording
---@param files xperf.RecordedFiles
---@param commands? xperf.Control
---@return string? problem Why writing failed.
---@return integer? errno
local function supervise(recording, files, commands)
  local core, descriptor = require("xperf.core.recorder"), require("xperf.core.descriptor")
  local recorder, over, problem, code = recording.recorder, false, nil, nil
  local function settle(final)
    if over then return end
    over, problem, code = recording:stop(final)
    if over then return end
    if files.switches then files:switch(recording) else recorder:start(recording.writer) end
  end
  local handlers = {
    enable = function() recorder:enable(true) end,
    disable = function() recorder:enable(false) end,
    snapshot = function() settle(false) end,
    stop = function() settle(true) end,
  }
  while not over do
    -- The time limit catches a SIGUSR2 that came just before the wait.
    local limit = math.min(files:due_in(recording.writer) or 1e9, files:full_in(recording.writer) or 1e9, 1e9)
    local ready = descriptor.wait({ recorder.fd, commands and commands.fd }, limit, true)
    if ready == recorder.fd or require("xperf.core.system").interrupted() then
      settle(true)
    elseif files:full_in(recording.writer) == 0 then
      recording:note("truncated", "the recording stopped early, at the size that --max-size allows")
      settle(true)
    elseif core.take_signal(SIGUSR2) or (files:due_in(recording.writer) or 1) <= 0 then
      settle(false)
    elseif commands then
      commands:serve(handlers)
    end
  end
  return problem, code
end

---@param recording xperf.Recording
---@param files xperf.RecordedFiles
---@param commands? xperf.Control
---@return number samples
local function record(recording, files, commands)
  recording.writer:publish()
  local problem, code = supervise(recording, files, commands)
  local writer = recording.writer
  if sink.reader_left(code) then fail("%s was closed by its reader, so the recording stopped early", writer.name) end
  if problem then
    fail("%s: %s%s", writer.name, problem, writer.pipe and "" or "; the samples written until then can be read")
  end
  files:finish(writer, recording)
  return recording:assess()
end

---@param samples number
---@param files xperf.RecordedFiles
---@param outcome? xperf.Outcome
local function summarise(samples, files, outcome)
  local units, inert, names = require("xperf.units"), require("xperf.core.text").inert, files.names
  -- Worth a line: a crash, or a command that would not stop.
  if outcome and outcome.message and (outcome.signal ~= nil) ~= (outcome.stopped == true) then
    io.stderr:write("xperf record: ", inert(outcome.message), "\n")
  end
  local place = #names == 1 and names[1] or ("%d files, %s to %s"):format(#names, names[1], names[#names])
  if files.pruned then place = "a series, and kept " .. place end
  io.stderr:write(("xperf record: wrote %s samples (%s) to %s\n"):format(units.whole(samples),
    units.size(files.bytes), inert(place)))
end

---@param events xperf.Event[]
local function describe_events(events)
  for _, event in ipairs(events) do
    local fields = {}
    for _, name in ipairs(require("xperf.module.schema").keys(event.attr)) do
      local value = event.attr[name]
      fields[#fields + 1] = value == true and name or value and ("%s=%s"):format(name, value) or nil
    end
    io.stderr:write(require("xperf.core.text").inert(event.name), ": ", table.concat(fields, " "), "\n")
  end
end

---@type xperf.Command
return {
  about = "Sample a command, running tasks or the whole system into perf.data",
  usage = { "[OPTIONS] [--] COMMAND [ARGS...]", "[OPTIONS] -p PID | -t TID | -a [-- COMMAND]" },
  runs_command = true,
  options = {
    require("xperf.record.options").all(),
    { name = "output", short = "o", value = "FILE", default = "perf.data", complete = "file",
      about = "Where to write; - is standard output" },
    { name = "compression-level", short = "z", value = "LEVEL", type = "count", bare = 1,
      about = "Compress with zstd, at level 1 to 22" },
    { name = "overwrite", about = "Keep only the newest samples; write them on SIGUSR2 and at the end" },
    { name = "switch-output", value = "signal|SIZE|TIME", bare = "signal",
      about = "Start a new file on SIGUSR2, and at each size (100M) or time (30s)" },
    { name = "switch-max-files", value = "N", type = "count", about = "Keep only the newest N of those files" },
    { name = "max-size", value = "SIZE", type = "size", about = "Stop once this much has been written" },
    { name = "timestamp-filename", about = "Add the time to the file's name" },
    { name = "timestamp-boundary", about = "State the first and last sample's time, which is always done" },
    { name = "exclude-perf", about = "Leave out the tracepoints that xperf itself sets off" },
    { name = "user-callchains", about = "Keep only the user's part of call stacks" },
    { name = "kernel-callchains", about = "Keep only the kernel's part of call stacks" },
    { name = "strict-freq", about = "Fail if the kernel does not allow the rate of -F" },
    { name = "no-bpf-event", about = "Record no loads of BPF programs, as xperf never does" },
    control.option,
    { name = "store-symbols", default = true,
      about = "Keep names, lines and unwind rules in the file; on unless --no-store-symbols" },
    { name = "tune-runtimes", default = true,
      about = "With -g, have a JVM that the command starts keep exact lines; on unless --no-tune-runtimes" },
    { name = "no-buildid-cache", short = "N", about = "Leave ~/.debug alone, as xperf always does" },
    { name = "buildid-mmap", aliases = { "buildid-all" }, about = "Record all build-ids, which is always done" },
    { name = "no-buildid", short = "B", about = "Do no work after the recording, like --no-store-symbols" },
    { name = "verbose", short = "v", about = "Say how each event is sampled" },
    { name = "quiet", short = "q", about = "Print only errors" },
    { name = "strict", about = "Fail if there is any note on the quality of the recording" },
  },
  lacks = [[affinity aio aux-sample clang-opt clang-path data-mmap debuginfod dry-run group intr-regs/I kcore latency
    mmap-flush namespaces no-buffering no-samples/n num-thread-synthesize off-cpu-thresh per-thread
    proc-map-timeout realtime/r running-time sample-identifier sample-mem-info setup-filter snapshot/S stat/s
    switch-output-event synth tail-synthesize threads transaction uid/u user-regs vmlinux]],
  examples = {
    "xperf record -g ./server --port 8080", "xperf record --call-graph dwarf -p 1234 -- sleep 10",
    "xperf record -e syscalls:sys_enter_write --filter 'count > 4096' -a -- sleep 5",
  },
  run = function(options, words)
    if (options.compression_level or 0) > 22 then fail("-z takes a level from 1 to 22") end
    if options.no_bpf_event == false then fail("perf's --bpf-event is not supported") end
    if options.no_buildid then options.store_symbols = false end
    local commands = control.open(options.control)
    local files, writer = require("xperf.record.files").open(options)
    if options.overwrite or options.switch_output then require("xperf.core.recorder").catch_signal(SIGUSR2) end
    local recording = require("xperf.record").start(options, words, writer)
    if options.verbose then describe_events(recording.plan.events) end
    local ok, samples = pcall(record, recording, files, commands)
    local status, outcome = recording:close()
    if not ok then error(samples, 0) end
    if not options.quiet then summarise(samples, files, outcome) end
    require("xperf.formats.present").notes(recording.notes, options)
    return status
  end,
}
