local scripts = require("support.scripts")
local spans = require("xperf.samples.spans")
local xperf = require("xperf")

describe("spans", function()
  before_each(spans.forget_all)

  it("pair by key, and let a new enter replace an open one", function()
    local open = xperf.spans()
    open:enter("a", 10, "first")
    open:enter("b", 12)
    open:enter("a", 15, "second")
    assert.same({ 5, "second" }, { open:exit("a", 20) })
    assert.is_nil(open:exit("a", 21))
    assert.equal(1, open.open)
  end)

  it("nest on request", function()
    local open, ended = xperf.spans({ nested = true }), {}
    for time = 1, 3 do open:enter("a", time, time) end
    assert.same({ 7, 3 }, { open:exit("a", 10) })
    open:exit_all(20, function(duration) ended[#ended + 1] = duration end)
    assert.same({ 18, 19 }, ended)
    assert.equal(0, open.open)
  end)

  it("drop the oldest beyond their limit, and say so", function()
    local open = xperf.spans({ limit = 100 })
    for key = 1, 1000 do
      open:enter(key, key)
      assert.is_true(open.open <= 100)
    end
    assert.equal(1000, open.open + open.evicted)
    assert.same({ false, true }, { open:is_open(900), open:is_open(951) })
    assert.matches("^" .. open.evicted .. " spans", spans.notes()[1].message)
  end)

  it("stay bounded under endless nesting", function()
    local open = xperf.spans({ limit = 10, nested = true })
    for time = 1, 102 do open:enter("a", time) end
    -- All levels go together at every tenth, which leaves the last two.
    assert.same({ 2, 100 }, { open.open, open.evicted })
    assert.equal(1, (open:exit("a", 103)))
    assert.equal(3, (open:exit("a", 104)))
    assert.is_nil(open:exit("a", 105))
  end)
end)

describe("the test driver", function()
  it("runs a shipped script on made-up samples", function()
    local run = xperf.drive("runqueue", { min = "2us" })
    local function switch(time, from, state, to)
      run:sample("sched:sched_switch",
        { time = time, fields = { prev_pid = from, prev_state = state, next_pid = to, next_comm = "t" .. to } })
    end
    run:sample("sched:sched_wakeup", { time = 1000, fields = { pid = 2 } })
    switch(6000, 1, 256, 2) -- 2 waited 5 us, and 1 is preempted
    switch(9000, 2, 1, 1) -- 1 waited 3 us
    run:sample("sched:sched_wakeup", { time = 9500, fields = { pid = 2 } })
    switch(10000, 1, 0, 2) -- too short
    run:record("lost")
    switch(90000, 2, 1, 1)
    local document = run:finish()
    local rows = document.tables[1].rows
    assert.same({ 2, 5000, 3000 }, { #rows, rows[1].wait_sum, rows[2].wait_sum })
    assert.equal("lost", document.quality[1].kind)
  end)

  it("shows that blockio keeps the owner of a request that the device hands back", function()
    local run = xperf.drive("blockio")
    for time, step in ipairs({ "getrq app", "rq_issue app", "rq_issue kworker", "rq_complete swapper" }) do
      run:sample("block:block_" .. step:match("%S+"), { time = time,
        fields = { dev = 0, rwbs = "WS", sector = 8, nr_sector = 8, common_pid = 1, comm = step:match("%S+$") } })
    end
    local rows = run:finish().tables[1].rows
    assert.same({ 1, "app", 4096 }, { #rows, rows[1].comm, rows[1].bytes })
  end)

  it("makes stacks, symbols and intervals", function()
    local run = xperf.drive(scripts.file([[local h = xperf.hist { keys = { "sym", "stack" } }
      script:on("cycles", function(s) h:add(s.sym, s.stack) end)
      script:on_interval(function() h:print() end)]]))
    for _ = 1, 2 do run:sample("cycles", { stack = { "leaf", "main" } }) end
    run:advance(2e9)
    local row = run.tables[1].rows[1]
    assert.same({ 2, "leaf", "main;leaf", 2 }, { #run.tables, row.sym.name, tostring(row.stack), row.count })
  end)

  it("is as strict as a real run", function()
    local run = xperf.drive(scripts.file([[local kept
      script:on("a:b", function(s) kept = s return s.fields.x + s.tid end)
      script:on_finish(function() return kept.tid end)]]))
    assert.error_matches(function() run:sample("a:c") end, "did you mean 'a:b'")
    assert.error_matches(function() run:sample("a:b", { tdi = 1 }) end, "did you mean 'tid'")
    assert.error_matches(function() run:sample("a:b") end, "a:b: unknown field 'x'.*hook.lua:3:")
    run:sample("a:b", { fields = { x = 1 } })
    assert.error_matches(function() run:finish() end, "kept past its hook")
    assert.error_matches(function() xperf.drive("syscalls", { mim = 1 }) end, "did you mean 'min'")
  end)
end)
