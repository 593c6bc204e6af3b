--[[ The rows of the benchmark, in the order of their sections, which are the files of rows/.
`{name}` in a command is a file, folder or scaled number from inputs.lua, or the `program` itself.

name          for --only and --skip
title         for the manual, if the job does not explain itself
job           xperf's arguments, which are timed
peer          the rivals' arguments, if they differ
env           variables to set; peer_env, if the rivals' differ
under         a command that runs the program
against       "perf" (the default), "samply", "xperf" itself, "scan" for the floor, "tools", or false
tools         by name, the whole commands of other rivals
target        the least ratio of the fastest rival's time to xperf's
sizes         also time xperf on tiny inputs and on a tenth of them, and check the growth
within        the most seconds that xperf may take
resident      the most that xperf's peak memory may be, in bytes
memory        the most that xperf's peak memory may be, as a share of the smallest rival's
times_itself  the job first prints the seconds that count
alone         the workload, which first prints its own seconds; what counts is how many a contestant adds to them
beside        an input in whose folder the commands run
check         how the result is known to be right:
  tally       from tallies.lua; peer_tally, if the other side's output differs
  job, peer   arguments whose output is tallied, if not the timed ones
  oracle      a shell command that is the other side, in place of the rivals
  share       how much must agree, if not all
]]
local rows = {}

for _, name in ipairs({ "headline", "commands", "shapes", "formats", "keys", "queries", "stacks",
  "scripts", "tracing", "whole_stacks", "waits", "corpus" }) do
  local section = require("bench.rows." .. name)
  section.name = name
  for _, row in ipairs(section) do
    row.section, row.against = section, row.against == nil and "perf" or row.against
    row.times_itself = row.times_itself or row.alone ~= nil
    rows[#rows + 1] = row
  end
end

return rows
