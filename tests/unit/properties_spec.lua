-- Seeded random cases, each checked against a plain model.
local encoder = require("support.perfdata.encoder")
local formula = require("xperf.metric.formula")
local perfdata = require("support.perfdata")
local support = require("support")
local xperf = require("xperf")
local zstd = require("support.zstd")

local random = math.random

local function script_lines(path, fields)
  return support.lines(support.ok({ "script", "-i", path, "-F", fields }).stdout)
end

describe("for random input,", function()
  before_each(function() math.randomseed(11) end)

  for _, level in ipairs({ 0, 3 }) do
    it("what the writer writes is read back, and threads sum to the total, at zstd level " .. level, function()
      local path, expected, by_thread, total = support.path("perf.data"), {}, {}, 0
      local writer, records = require("xperf.core.writer").open(path), encoder.new()
      writer:event("cpu-clock", { type = 1, config = 0, sample_type = 0x107, sample_id_all = true }, { 1 })
      if level > 0 then writer:compress(level) end
      writer:begin()
      for time = 1, 5000 do
        local ip, tid, period = random(2 ^ 40), random(40), random(2 ^ 30)
        records:u32(9):u16(2):u16(40):u64(ip):u32(1):u32(tid):u64(time):u64(period)
        if random(2000) == 1 or time == 5000 then zstd.write(writer, records:take()) end
        expected[time] = ("%d %d %x"):format(tid, period, ip)
        by_thread[":" .. tid], total = (by_thread[":" .. tid] or 0) + period, total + period
      end
      writer:publish()
      writer:finish()
      writer:close()
      assert.equal(level > 0, #support.read(path) < 5000 * 40)
      assert.same(expected, script_lines(path, "tid,period,ip"))

      local layout = support.file("threads.yaml", "group_by: [comm]\ncolumns: [period]\ntotals: true\n")
      local threads, found = support.json({ "report", "-i", path, "--layout", layout }).tables[1], {}
      for _, row in ipairs(threads.rows) do found[row.comm] = row.period end
      assert.same(by_thread, found)
      assert.equal(total, threads.totals.period)
    end)
  end

  it("an address is in the last mapping that its process made or inherited", function()
    local path, spaces, expected = support.path("perf.data"), { {} }, {}
    local writer = perfdata.open(path)
    for _ = 1, 6000 do
      local pid, action, page = random(math.max(#spaces - 3, 1), #spaces), random(60), random(40)
      if action == 1 then
        writer:fork({ pid = #spaces + 1, ppid = pid })
        spaces[#spaces + 1] = {}
        for at, name in pairs(spaces[pid]) do spaces[#spaces][at] = name end
      elseif action < 20 then
        local name, pages = "/lib" .. random(2), random(12)
        writer:mmap({ pid = pid, path = name, start = page * 4096, size = pages * 4096, offset = page * 4096 })
        for at = page, page + pages - 1 do spaces[pid][at] = name end
      else
        writer:sample({ pid = pid, ip = page * 4096 })
        expected[#expected + 1] = ("%x (%s)"):format(page * 4096, spaces[pid][page] or "[unknown]")
      end
    end
    assert.same(expected, script_lines(writer:close(), "ip,dso"))
  end)

  it("stats merge to one result in any split and order", function()
    for _ = 1, 20 do
      local whole, parts = xperf.stats(), {}
      for i = 1, random(8) do parts[i] = xperf.stats() end
      for _ = 1, 300 do
        local value = random(-9, 99) * 10 ^ random(0, 6)
        whole:add(value)
        parts[random(#parts)]:add(value)
      end
      while parts[2] do
        local taken = table.remove(parts, random(#parts))
        parts[random(#parts)]:merge(taken)
      end
      for _, name in ipairs({ "n", "sum", "min", "max" }) do assert.equal(whole[name], parts[1][name]) end
      assert.near(whole.stddev, parts[1].stddev, whole.stddev / 1e9)
      assert.same(whole:buckets(), parts[1]:buckets())
    end
  end)

  it("a formula has the value that a plain evaluator gives it", function()
    local VALUES, NAMES = { a = 0, b = 2.5, c = -7 }, { "a", "b", "c", "0", "1", "3", "absent" }
    local function truth(condition) return condition and 1 or 0 end
    local function strict(compute) return function(x, y) return x and y and compute(x, y) end end
    -- The text, how tightly it binds, how tightly each operand has to, and the value: false for none.
    local FORMS = {
      { "%s if %s else %s", 0, { 1, 1, 0 }, function(x, y, z) return y and select(y ~= 0 and 1 or 2, x, z) end },
      { "%s or %s", 1, { 1, 2 }, function(x, y) return x and (x ~= 0 and 1 or y and truth(y ~= 0)) end },
      { "%s and %s", 2, { 2, 3 }, function(x, y) return x and (x == 0 and 0 or y and truth(y ~= 0)) end },
      { "not %s", 3, { 3 }, function(x) return x and truth(x == 0) end },
      { "%s < %s", 4, { 5, 5 }, strict(function(x, y) return truth(x < y) end) },
      { "%s != %s", 4, { 5, 5 }, strict(function(x, y) return truth(x ~= y) end) },
      { "%s + %s", 5, { 5, 6 }, strict(function(x, y) return x + y end) },
      { "%s - %s", 5, { 5, 6 }, strict(function(x, y) return x - y end) },
      { "%s * %s", 6, { 6, 7 }, strict(function(x, y) return x * y end) },
      { "%s / %s", 6, { 6, 7 }, strict(function(x, y) return y ~= 0 and x / y end) },
      { "-%s", 7, { 7 }, function(x) return x and -x end },
      { "max(%s, %s)", 8, { 0, 0 }, strict(math.max) },
      { "d_ratio(%s, %s)", 8, { 0, 0 }, strict(function(x, y) return y == 0 and 0 or x / y end) },
    }
    local function generate(depth, needed)
      if depth == 0 then
        local name = NAMES[random(#NAMES)]
        return name, VALUES[name] or tonumber(name) or false
      end
      local form, texts, values = FORMS[random(#FORMS)], {}, {}
      for i, tightness in ipairs(form[3]) do texts[i], values[i] = generate(random(0, depth - 1), tightness) end
      return (form[2] < needed and "(%s)" or "%s"):format(form[1]:format(unpack(texts))), form[4](unpack(values))
    end
    for _ = 1, 1000 do
      local text, expected = generate(5, 0)
      local tree = assert(formula.parse(text))
      assert.equal(expected, formula.compile(tree)(VALUES) or false, text)
      assert.equal(expected, formula.compile(formula.prune(tree, { a = 0 }))(VALUES) or false, text)
    end
  end)
end)
