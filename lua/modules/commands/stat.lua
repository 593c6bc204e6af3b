local xperf = require("xperf")
local counting = xperf.counting

local LIVE = { counting.options.live, counting.options.printing }
local LACKS = [[affinity bpf-attr-map bpf-counters bpf-prog/b cputype group/g hide-zero-events iostat metric-no-merge
  metric-no-threshold per-cache per-cluster percore-show-thread pfm-events pmu-filter smi-cost transaction/T]]

local function count(options, command, recording)
  local printer = counting.printer(options)
  return printer:finish(counting.run(options, command, function(document) printer:show(document) end, recording))
end

local function record(options, command)
  if options.append then xperf.fail("'stat record' cannot add to a recording; leave out --append") end
  local recording = options.output or "perf.data"
  -- Whoever reads a recording from a pipe is about to print the same counts.
  options.output, options.quiet_unless_asked = nil, recording == "-"
  return count(options, command, recording)
end

local function report(options, words)
  if words[1] then
    xperf.fail("'stat report' runs no command; name the recording with -i, as in '-i %s'", words[1])
  end
  local printer = counting.printer(options)
  return printer:finish(counting.replay(options, function(document) printer:show(document) end))
end

return xperf.command {
  about = "Count events and work out metrics",
  usage = {
    "[OPTIONS] [COMMAND]", "record [OPTIONS] [-o FILE] [COMMAND]", "report [-i FILE] [-M METRICS] [OPTIONS]",
  },
  examples = {
    "xperf stat make -j8", "xperf stat -M faults,sched --per-thread ./server", "xperf stat -a -A -I 1000 -M cpu",
  },
  options = LIVE, lacks = LACKS, runs_command = true,
  run = function(options, command) return count(options, command) end,
  subcommands = {
    record = {
      about = "Count events, and save the readings", usage = "[OPTIONS] [-o FILE] [COMMAND]",
      options = LIVE, lacks = LACKS, runs_command = true, run = record,
    },
    report = {
      about = "Work out metrics from a recording", usage = "[-i FILE] [-M METRICS] [OPTIONS]",
      options = { counting.options.saved, counting.options.printing }, lacks = "per-cache per-cluster", run = report,
    },
  },
}
