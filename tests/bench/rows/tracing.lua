-- What watching costs the program that is watched. Each tool reads only that one process.
local common = require("bench.common")
local tallies = require("bench.tallies")

local rows = { title = "The cost of tracing" }

local function bpftrace(start, finish, keys, command)
  local program = ("%s /pid == cpid/ { @since[tid] = nsecs; } %s /@since[tid]/ "):format(start, finish)
    .. ("{ @latency[%s] = hist(nsecs - @since[tid]); delete(@since[tid]); }"):format(keys)
  -- A number in braces gets quotes of its own.
  return ("bpftrace -q -e '%s' -c '%s'%s"):format(program, command:match("^([^{]*)(.*)"))
end

local function bpftrace_of_calls(command)
  return bpftrace("tracepoint:raw_syscalls:sys_enter", "tracepoint:raw_syscalls:sys_exit", "comm, args->id", command)
end

local function count_of(name)
  return tallies.by_line(function(line) return line:match("%f[%w_](" .. name .. ") +([%d,]+)") end)
end

local BARS = tallies.by_line(function(line) return line:match("^(%[).-[%])] +(%d+) |") end)

-- Both tools have to count the same calls.
local function same_count(peer_tally)
  return { tally = tallies.summed(count_of("getppid")), peer_tally = tallies.summed(peer_tally), share = 0.99 }
end

local CALLS = "./getppid syscall {1000000}"

for _, rival in ipairs({
  { name = "bpftrace", command = bpftrace_of_calls(CALLS), target = 2, tally = BARS },
  { name = "syscount", command = "sh {bench}/programs/syscount.sh " .. CALLS, target = 1, tally = count_of("getppid") },
}) do
  rows[#rows + 1] = {
    name = "added-syscalls-" .. rival.name, title = "Time that `script -s syscalls` adds to a loop of `getppid`",
    job = "script -s syscalls -- " .. CALLS, alone = CALLS, beside = "{getppid}",
    against = "tools", tools = { [rival.name] = rival.command }, target = rival.target,
    check = same_count(rival.tally),
  }
end

-- bpftrace rewrites the return address. xperf probes the return instruction, which is harmless but has to be stepped.
for _, probed in ipairs({ { "empty", "an empty function", 1 }, { "framed", "a function with a prologue" } }) do
  local name, calls = "./getppid:" .. probed[1], ("./getppid %s {100000}"):format(probed[1])
  rows[#rows + 1] = {
    name = "added-funclatency-" .. probed[1], alone = calls, beside = "{getppid}", target = probed[3],
    title = "Time that `script -s funclatency` adds to calls of " .. probed[2],
    job = ("script -s funclatency --function %s -- %s"):format(name, calls), check = same_count(BARS),
    against = "tools", tools = { bpftrace = bpftrace("uprobe:" .. name, "uretprobe:" .. name, "comm", calls) },
  }
end

local CHURN = "./service churn {20000000}"

rows[#rows + 1] = {
  name = "added-allocs", title = "Time that `script -s allocs` adds to a loop of `malloc` and `free`",
  job = "script -s allocs -- " .. CHURN, alone = CHURN, beside = "{service}", against = "tools", target = 10,
  tools = { heaptrack = ("sh -c 'heaptrack -o heap \"$@\" | grep seconds' - %s"):format(CHURN) },
  -- Its blocks are of 72 bytes on average.
  check = common.sums_to("echo {20000000}", tallies.json("allocs", function(row) return "pairs", row.bytes / 72 end),
    { job = "script -s allocs --format json -- " .. CHURN, share = 0.95 }),
}

rows[#rows + 1] = {
  name = "traced-true", title = "`script -s syscalls -- true`, from start to exit",
  job = "script -s syscalls -- /bin/true", against = "tools", tools = { bpftrace = bpftrace_of_calls("/bin/true") },
  target = 5, check = common.sums_to("echo 1", count_of("exit_group")),
}

return rows
