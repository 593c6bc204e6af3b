-- perf's everyday flags, typed as people type them.
local counting = require("support.counting")
local recorder = require("support.recorder")
local support = require("support")

local function scene(script)
  return recorder.must("C=" .. support.quote(counting.words("W")[1]) .. "\n" .. script).stdout
end

describe("perf's habits", function()
  it("names the flag behind a letter that it refuses", function()
    for line, name in pairs({ ["stat -T"] = "transaction", ["record -s"] = "stat", ["report -D"] = "dump-raw-trace",
      ["script -L"] = "Latency", ["top -u0"] = "uid", ["diff -m"] = "modules", ["annotate -v"] = "verbose" }) do
      assert.matches(("perf's --%s (%s) is not"):format(name, line:match("%-.")),
        support.xperf(counting.words(line)).stderr, 1, true)
    end
  end)

  it("names the flags that an abbreviation could stand for", function()
    assert.matches("--head could be --header, --header-only\n", support.xperf({ "report", "--head" }).stderr, 1, true)
  end)

  it("does not take an empty value, as from an unset variable, for none", function()
    assert.matches("--pid needs a value", support.xperf({ "stat", "-p", "", "true" }).stderr, 1, true)
    assert.matches("--input needs a value", support.xperf({ "report", "-i", "" }).stderr, 1, true)
  end)

  it("says what takes the place of perf's other commands", function()
    assert.matches("script -s syscalls", support.xperf({ "trace", "ls" }).stderr, 1, true)
  end)

  it("lets -p narrow -a down", function()
    assert.matches("stats for process id", scene("$X stat -e faults -a -p $$ true 2>&1"))
  end)

  it("lists each run with --table, and raw readings with -v", function()
    local text = counting.run("-v --table -r 3 -e page-faults W touch 500").stderr
    assert.equal(3, select(2, text:gsub("%d %([+-][%d.]+%) #", "")))
    assert.equal(3, select(2, text:gsub("page%-faults: [56]%d%d %d+ %d+ ", "")))
  end)

  it("does not pass the whole clock off as user time in a ratio", function()
    assert.not_matches("CPUs utilized", counting.run("-e task-clock:u,page-faults true").stderr)
  end)

  it("takes report's -q, -v, -U, --symbol-filter, --full-source-path and --stdio-color", function()
    local path = support.path("faults.data")
    scene("$X record -q -e page-faults:u -c 1 -o " .. path .. " $C touch 3000")
    local function report(line) return support.ok(counting.words("report -i " .. path .. " " .. line)) end
    local quiet = report("-q -F sample,sym -t, --symbol-filter ouc")
    assert.same({ "3000,[.] touch\n\n", "" }, { quiet.stdout, quiet.stderr })
    assert.matches("^ *[%d.]+%% +[%d,]+ +/[^\n]*/counted\n", report("-q -v -n -s dso").stdout)
    assert.matches("/workloads/counted.c:%d+\n", report("--full-source-path -s srcline").stdout)
    assert.matches("\27[31m", report("--stdio-color always").stdout, 1, true)
    assert.not_matches("unknown", report("-U --symfs " .. support.folder()).stdout)
  end)

  it("stops recording at --max-size, and dates the file", function()
    assert.matches("^perf%.data%.%d+\n$", scene([[
      $X record -q --max-size 20K --timestamp-filename -B -e cpu-clock -- sh -c 'while :; do :; done'; ls perf.data*]]))
  end)

  it("leaves its own writes out with --exclude-perf", function()
    support.need_tracepoints()
    -- By id, since other specs run programs of the same names.
    assert.equal("0 1\n", scene([[$X record -q -a -e syscalls:sys_enter_write --exclude-perf \
      sh -c 'echo $$; exec sleep 0.12' >command & wait $!
      echo $($X script -F pid --pid $! | wc -l) $($X script -F pid --pid $(<command) | wc -l)]]))
  end)

  it("points from report and script to stat report for a file of counts", function()
    local text = scene("$X stat record --quiet -e faults true; $X report 2>&1; $X script 2>&1")
    assert.equal(("note: perf.data holds counts, not samples; read it with 'xperf stat report'\n"):rep(2), text)
  end)

  it("prints every digit of a whole number", function()
    local path = support.file("digits.lua", 'require("xperf") print(2 ^ 47 + 1, nil, 0.5)')
    assert.equal("140737488355329\tnil\t0.5\n", support.ok({ "lua", path }).stdout)
  end)

  it("lists bare names", function()
    assert.matches("^cpu%-clock task%-clock [^\n]*\n$", support.ok({ "list", "--raw-dump", "sw" }).stdout)
    assert.not_matches("about", support.ok({ "list", "--no-desc", "sw" }).stdout)
  end)
end)
