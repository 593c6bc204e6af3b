local support = require("support")

local QUICKSTART = support.root .. "/examples/quickstart"
local AS_A_USER = { env = { XPERF = support.program, TMPDIR = support.folder() }, unprivileged = true }

describe("the quickstart", function()
  support.must({ "chmod", "777", AS_A_USER.env.TMPDIR })

  it("shows a metric, a report, a hook and a flame graph to an ordinary user", function()
    support.need_events()
    local shown = support.must({ QUICKSTART }, AS_A_USER).stdout
    assert.matches("152891 pairs of twin primes", shown) -- the published count below 3e7
    assert.matches("%d[^\n]*faults_per_cpu_ms.*%d%%[^\n]* sieve\n.*\nsieve +from", shown)
    assert.matches(";_start;[^\n]*;main;sieve %d", shown)
    assert.matches("count_twins", support.read(shown:match("Open (%S+) in a browser")))
    assert.no_matches("GENERATED", shown)
  end)

  it("names the cure and uses a generated recording where perf events are forbidden", function()
    local shown = support.must({ support.workload("forbid_events.c"), QUICKSTART }, AS_A_USER).stdout
    assert.matches("seccomp.*GENERATED.*60.00%%[^\n]* sieve\n.*GENERATED", shown)
    assert.matches("\ncount_twins +from +150 ms to +175 ms", shown)
  end)
end)
