-- The scripts that fetch values with probes, run live on workloads whose counts are known.
local common = require("bench.common")
local tallies = require("bench.tallies")

local rows = { title = "Probes with values" }

local function live(name, title, flags, command, count, weigh)
  local tally = tallies.json(name, function(row) return name, weigh(row) end)
  rows[#rows + 1] = {
    name = "run-" .. name, title = ("`script -s %s`, live, %s"):format(name, title), against = false, sizes = true,
    job = ("script -s %s --format json %s -- %s"):format(name, flags, command),
    check = common.sums_to("echo " .. count, tally, { share = 0.95 }),
  }
end

live("opens", "100,000 opens", "", "perl -e 'open F, q(</etc/passwd) for 1..shift' {100000}", "{100000}",
  function(row) return row.path == "/etc/passwd" and row.count or 0 end)
live("execs", "2,000 programs", "", "perl -e 'system q(/bin/true), $_ for 1..shift' {2000}", "{2000}",
  function(row) return row.argv:find("^/bin/true %d+$") and 1 or 0 end)
live("allocs", "a million strings", "", "perl -e '$x[$_] = q(a) x 200 for 1..shift' {1000000}", "{1000000}",
  function(row) return row.stack:find("Perl_sv_grow") and row.bytes / 202 or 0 end)
live("requests", "100,000 requests", "--start uprobe:libc:getppid --end uretprobe:libc:getppid",
  "perl -e 'getppid for 1..shift' {100000}", "{100000}", function(row) return row.count end)

return rows
