-- Every format of `report` has to hold perf's totals, and every one of `stat` each thread.
local common = require("bench.common")
local tallies = require("bench.tallies")

local rows = { title = "Formats" }

local function by_command(field, tally, job)
  return { oracle = common.perf_by_command(field, "build"), peer_tally = tallies.rows, tally = tally, job = job }
end

local function whole_period(tally, job)
  return common.sums_to(common.perf_by_command("period", "build"), tally, { job = job })
end

local function captured(pattern)
  return tallies.by_line(function(line)
    local weight, command = line:match(pattern)
    return command and command:gsub("\\", ""), weight
  end)
end

local REPORTS = {
  csv = by_command("period", captured("^[^,]*,[^,]*,%d+,(%d+),([^,]*)")),
  json = by_command("period", tallies.json("cpu-clock", function(row) return row.comm, row.period end)),
  markdown = by_command("sample", captured("^|[^|]*|[^|]*| ([%d,]+) | (.-) |"),
    "report -n --format markdown -i {build.data}"),
  folded = by_command("period", tallies.by_line(function(line) return line:match("^([^;]*);.* (%d+)$") end)),
  html = whole_period(tallies.array("weights")),
  speedscope = whole_period(tallies.array("weights")),
  firefox = whole_period(tallies.array("threadCPUDelta")),
  pprof = whole_period(tallies.pprof, "report --format pprof -i {build.data} | gunzip"),
}

for _, format in ipairs(common.formats_of("report")) do
  rows[#rows + 1] = REPORTS[format]
    and common.floored("format-" .. format, "report --format " .. format, "build", REPORTS[format])
end

local function per_thread(name, flags)
  local job = ("stat -o - %s --per-thread %%s{counted} many {2000} 1"):format(flags)
  local threads = tallies.count(flags:find("openmetrics") and '^xperf_event{.*"many"' or "many%W.*faults")
  rows[#rows + 1] = {
    name = name, title = ("`stat %s`, 2,000 threads"):format(flags), job = job:format(""), against = false,
    sizes = true, check = common.sums_to("echo {2000}", threads, { job = job:format("-e faults ") }),
  }
end

for _, format in ipairs(common.formats_of("stat")) do per_thread("stat-" .. format, "--format " .. format) end
for _, policy in ipairs(common.shipped("policies")) do per_thread("merge-" .. policy, "--merge " .. policy) end

return rows
