-- Declared sums on made-up samples: what each setting means, and the errors for mistakes.
local scripts = require("support.scripts")
local xperf = require("xperf")

-- Gives the rows of `sums`, a hist that `body` declares. Each sample is { event, time, fields }.
local function rows_after(body, samples, order)
  local printing = ("\nscript:on_finish(function() sums:print { order_by = %q } end)"):format(order or "count")
  local run = xperf.drive(scripts.file(body .. printing))
  for _, sample in ipairs(samples) do
    run:sample(sample[1], { time = sample[2], fields = sample[3], tid = sample.tid, comm = sample.comm })
  end
  local document = run:finish()
  return document.tables[1].rows, document.quality
end

local function spans_of(settings, samples)
  local rows, notes = rows_after(("local spans = script:span { %s }\n"):format(settings)
    .. 'local sums = script:sum(spans, { keys = { "duration", "from.n", "ended" } })', samples, "duration")
  local spans = {}
  for i, row in ipairs(rows) do spans[i] = { row.duration, row.n, row.ended } end
  return spans, notes
end

describe("a declared span", function()
  local TWICE = { { "a:in", 10, { n = 1 } }, { "a:in", 13, { n = 2 } }, { "a:out", 20 }, { "a:out", 30 } }

  for again, expected in pairs({
    restart = { { 7, 2, 1 } }, ignore = { { 10, 1, 1 } }, retime = { { 7, 1, 1 } },
    abandon = { { 3, 1, 0 }, { 7, 2, 1 } },
  }) do
    it("that starts again can " .. again, function()
      local settings = ('from = { event = "a:in", again = %q }, to = "a:out", partial = true'):format(again)
      assert.same(expected, (spans_of(settings, TWICE)))
    end)
  end

  it("is counted without an end only if it is partial", function()
    local samples = { { "a:in", 10, { n = 1 } }, { "a:out", 25, tid = 2 } }
    assert.same({ { 15, 1, 0 } }, (spans_of('from = "a:in", to = "a:out", partial = true', samples)))
    assert.same({}, (spans_of('from = "a:in", to = "a:out"', samples)))
  end)

  it("can be dropped, and can run from one event to the next of its kind", function()
    assert.same({ { 3, 1, 1 }, { 9, 3, 1 } }, (spans_of('from = "a:tick", to = "a:tick", drop = "a:reset"', {
      { "a:tick", 1, { n = 1 } }, { "a:tick", 4, { n = 2 } }, { "a:reset", 5 }, { "a:tick", 11, { n = 3 } },
      { "a:tick", 20, { n = 4 } },
    })))
  end)

  it("is evicted with the older half beyond its limit", function()
    local samples = {}
    for n = 1, 5 do samples[n], samples[5 + n] = { "a:in", n, { n = n } }, { "a:out", 10 * n, { n = n } } end
    local spans, notes = spans_of('from = "a:in", to = "a:out", key = "n", limit = 4', samples)
    assert.same({ { 27, 3, 1 }, { 36, 4, 1 }, { 45, 5, 1 } }, spans)
    assert.matches("^2 spans did not end before the limit", notes[1].message)
  end)

  it("takes a name from its start if it can, and mixes both ends", function()
    local rows = rows_after([[local spans = script:span { from = "a:in", to = "a:out" }
      local sums = script:sum(spans, { keys = { "comm", { name = "later", of = "to.comm" }, "size", "result" },
        fields = { { name = "grown", of = "to.size - size * 2" } } })]], {
      { "a:in", 1, { size = 5 }, comm = "sh" }, { "a:out", 2, { size = 30, result = "fine" }, comm = "make" },
    })
    assert.same({ { comm = "sh", later = "make", size = 5, result = "fine", grown = 20, count = 1 } }, rows)
  end)
end)

describe("a declared sum", function()
  it("joins the rows whose labels are alike, from every event of a glob", function()
    local rows = rows_after([[local sums = script:sum("a:*", { fields = { "n" }, keys = {
      { name = "kind", of = { "n", "comm" }, label = function(n, comm) return comm .. (n > 9 and " large" or "") end },
    } })]], { { "a:x", 1, { n = 1 } }, { "a:y", 2, { n = 2 } }, { "a:x", 3, { n = 50 } } })
    assert.same({ { kind = "test large", count = 1, n = 50 }, { kind = "test", count = 2, n = 3 } }, rows)
  end)

  it("is up to date in each interval, and in a hook that asks for its rows", function()
    local run = xperf.drive(scripts.file([[local sums = script:sum("a:x")
      script:on_interval(function() sums:print() sums:clear() end)
      script:on("a:y", function() sums:print() end)]]))
    for _, time in ipairs({ 1e8, 2e8, 15e8 }) do run:sample("a:x", { time = time }) end
    run:sample("a:y")
    assert.same({ 2, 1 }, { run.tables[1].rows[1].count, run.tables[2].rows[1].count })
  end)

  for body, message in pairs({
    ['script:sum("a:x", { keys = { "sise" } })'] = "a:x: unknown name 'sise'; did you mean 'size'",
    ['script:sum("a:x", { keys = { "pid" } })'] = "write fields.pid for that, or task.pid",
    ['script:sum("a:x", { fields = { "comm" } })'] = "comm is a text, where a number is needed",
    ['script:sum("a:x", { filter = "size == \'big\'" })'] = "mixes a number and a text",
    ['script:sum("a:x", { filter = "size >" })'] = "'size >': column 7",
    ['script:sum("a:x", { filter = "size > 1.5" })'] = "not a whole number",
    ['script:sum("a:x", { filter = "size > options.min" })'] = "unknown option 'min'",
    ['script:sum("a:x", { filter = "mxa(size, 1)" })'] = "did you mean 'max'",
    ['script:sum("a:x", { keys = { "list" } })'] = "name one of its items",
    ['script:sum("a:x", { keys = { "list[0]" } })'] = "counted from 1",
    ['script:sum("a:x", { keys = { "to.size" } })'] = "for the sums of spans",
    ['script:sum("a:x", { keys = { { name = "k", of = { "size", "cpu" } } } })'] = "or a label",
    ['script:sum("a:x", { filtre = "size" })'] = "did you mean 'filter'",
    ['script:sum("a:x", { fields = { size = "sum" } })'] = "unknown key 'size'",
    ['script:sum("raw_syscalls:sys_enter", { filter = "syscall == \'opnat\'" })'] = "did you mean 'openat'",
    ['script:sum({ keys = { "comm" } })'] = "unknown key 'keys'",
    ['script:span { from = "a:x" }'] = "'to' is missing",
    ['script:span { from = { event = "a:x", key = { "size", "cpu" } }, to = "a:x" }'] = "same number of parts",
    ['script:span { from = { event = "a:x", again = "abandon" }, to = "a:x" }'] = "needs partial = true",
  }) do
    it("refuses " .. body, function()
      local _, problem = pcall(function()
        local run = xperf.drive(scripts.file(body .. ' script:on("*", type) script:on_finish(type)'))
        run:sample("a:x", { fields = { size = 1, pid = 2, list = { 1, 2 } } })
        run:sample("raw_syscalls:sys_enter", { fields = { id = 0 } })
        run:finish()
      end)
      assert.matches("^[^\n]*hook.lua:2: [^\n]*" .. message, problem)
    end)
  end
end)
