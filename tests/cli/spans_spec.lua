-- A script's spans where samples were lost.
local perfdata = require("support.perfdata")
local scripts = require("support.scripts")
local support = require("support")

local function recording(description)
  return perfdata.write(support.path("made.data"), description)
end

local function run(body, data, ...)
  return support.xperf({ "script", "-s", scripts.file(body), "-i", data, ... })
end

local function output(...)
  return support.succeeded(run(...)).stdout
end

it("a span that crosses lost samples is left out and counted", function()
  local data = recording({
    events = { "cycles", "instructions" }, { "sample", time = 1000 }, { "lost", lost = 2 },
    { "sample", event = 2, time = 9000 }, { "sample", time = 10000 }, { "sample", event = 2, time = 10500 },
  })
  local body = [[local spans = xperf.spans()
    script:on("cycles", function(s) spans:enter(s.tid, s.time) end)
    script:on("instructions", function(s) print((spans:exit(s.tid, s.time))) end)]]
  local result = run(body, data)
  assert.equal("nil\n500\n", result.stdout)
  assert.matches("1 span crossed lost samples", result.stderr)
  local strict = run(body, data, "--strict")
  assert.equal(1, strict.status)
  assert.matches("%-%-strict", strict.stderr)
end)

describe("a span whose thread moves to another CPU during a loss", function()
  local BODY = [[local spans = xperf.spans()
    script:on("enter", function(s) spans:enter(s.tid, s.time) end)
    script:on("exit", function(s) io.write(spans:exit(s.tid, s.time) or "-", " ") end)]]
  local ROUND = { "finished_round" }

  local function at(time, event, cpu, tid)
    return { "sample", time = time, event = event, cpu = cpu, tid = tid, id = cpu + (event == "exit" and 3 or 1) }
  end

  -- CPU 0 loses all after time 30, and has been emptied by the third round, at 200.
  local function lossy(...)
    return recording({
      events = { { name = "enter", ids = { 1, 2 } }, { name = "exit", ids = { 3, 4 } } },
      at(10, "enter", 0), at(15, "exit", 0), at(30, "enter", 0), ROUND,
      at(100, "exit", 1), at(110, "enter", 1), at(140, "exit", 1), at(150, "enter", 1), ROUND,
      at(200, "exit", 1), at(210, "enter", 1), at(217, "exit", 1), ROUND, ...
    })
  end

  it("is dropped, although the loss is reported much later", function()
    local data = lossy({ "lost", lost = 9, cpu = 0, time = 9000 })
    assert.equal("5 - - - 7 ", output(BODY, data))
    assert.equal("5 - - - 7 ", support.ok({ "script", "-s", scripts.file(BODY), "-i", "-" }, { stdin = data }).stdout)
  end)

  it("is dropped, although only the totals at the end tell of the loss", function()
    assert.equal("5 - - - 7 ", output(BODY, lossy({ "lost_samples", lost = 9, id = 3, time = 0 })))
  end)

  it("is kept if it begins after the report, or nothing was lost", function()
    assert.equal("5 - 30 50 7 ", output(BODY, recording({
      events = { { name = "enter", ids = { 1, 2 } }, { name = "exit", ids = { 3, 4 } } },
      at(10, "enter", 0), at(15, "exit", 0), at(30, "enter", 0), { "lost", lost = 9, cpu = 0, time = 105 },
      at(100, "exit", 1), at(110, "enter", 1), at(140, "exit", 1), at(150, "enter", 1), at(200, "exit", 1),
      at(210, "enter", 1), at(217, "exit", 1), { "lost_samples", lost = 9, id = 3, time = 0 },
    })))
    assert.equal("5 70 30 50 7 ", output(BODY, lossy()))
  end)
end)
