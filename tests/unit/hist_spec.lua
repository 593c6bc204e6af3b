local exact = require("xperf.core.exact")
local support = require("support")
local xperf = require("xperf")

local function new()
  return xperf.hist { keys = { "comm", "cpu" }, fields = {
    "total", { name = "low", combine = "min" }, { name = "high", combine = "max" },
    { name = "average", combine = "mean" }, { name = "calls", combine = "count" },
    { name = "spread", combine = "distribution" } } }
end

local function put(hist, comm, cpu, value)
  hist:add(comm, cpu, value, value, value, value, value)
end

local function plain(hist)
  local rows = hist:rows()
  for _, row in ipairs(rows) do row.spread = { row.spread.n, row.spread.sum, row.spread:quantile(0.5) } end
  return rows
end

describe("xperf.hist", function()
  it("breaks the ties that a limit cuts through by the keys", function()
    local hist = xperf.hist { keys = { "number" }, fields = { "tens" } }
    for number = 29, 0, -1 do hist:add(number, math.floor(number / 10)) end
    for limit = 0, 31 do
      local expected = {}
      for i = 0, math.min(limit, 30) - 1 do expected[i + 1] = 20 - 10 * math.floor(i / 10) + i % 10 end
      assert.same(expected, hist:table({ limit = limit }):values("number"))
    end
  end)

  it("takes fields in the order listed, and combines each in its own way", function()
    local hist = new()
    hist:add("a", 0, 1, 20, 300, 4, 5)
    hist:add("a", 0, 2, 10, 400, 8, 7)
    hist:add("b", nil, 9, 1, 1, 1, 1)
    local rows = hist:rows()
    assert.same({ "b", nil, 9 }, { rows[1].comm, rows[1].cpu, rows[1].total })
    local row = rows[2]
    assert.same({ 3, 10, 400, 6, 2, 12 }, { row.total, row.low, row.high, row.average, row.calls, row.spread.sum })
  end)

  it("refuses several fields by name, and shows a list that it takes", function()
    local fields = { bytes = "sum", time = { combine = "max", format = "duration" } }
    local _, problem = pcall(function() return (xperf.hist { keys = { "k" }, fields = fields }) end)
    local list = tostring(problem):match("hist_spec.lua:%d+: several fields .* fields = (.*)")
    assert.equal('{ { name = "bytes", combine = "sum" }, { name = "time", combine = "max", format = "duration" } }',
      list)
    local hist = xperf.hist { keys = { "k" }, fields = load("return " .. list)() }
    hist:add("x", 4096, 1)
    assert.same({ 4096, 1 }, { hist:rows()[1].bytes, hist:rows()[1].time })
  end)

  it("keeps sums exact beyond 2^53", function()
    local hist = xperf.hist { fields = { total = "sum" } }
    hist:add(2 ^ 53)
    hist:add(1)
    hist:add(exact.unsigned(2ULL ^ 62 + 2))
    assert.equal("4620693217682128899", tostring(hist:rows()[1].total))
  end)

  it("gives one result however it is split and merged", function()
    math.randomseed(7)
    local whole, parts = new(), { new(), new(), new(), new() }
    for _ = 1, 2000 do
      local comm, cpu, value = "t" .. math.random(20), math.random(3), math.random(-50, 5000)
      put(whole, comm, cpu, value)
      put(parts[math.random(#parts)], comm, cpu, value)
    end
    assert.same(plain(whole), plain(new():merge(parts[3]):merge(parts[1]):merge(parts[4]):merge(parts[2])))
    assert.same(plain(whole), plain(parts[2]:merge(parts[4]):merge(parts[1]:merge(parts[3]))))
  end)

  it("decays by 7/8, keeps averages, and drops what has faded", function()
    local hist = new()
    for _ = 1, 64 do put(hist, "hot", 0, 100) end
    put(hist, "once", 0, 100)
    local row = hist:decay():decay():rows()[1]
    assert.same({ 49, 4900, 100, 100 }, { row.calls, row.total, row.average, row.spread.mean })
    for _ = 1, 20 do hist:decay() end
    assert.equal(1, #hist:rows())
    assert.near(100, hist:rows()[1].average, 1e-9)
  end)

  it("says what add takes", function()
    local hist = xperf.hist { keys = { "comm" }, fields = { bytes = "sum" } }
    assert.error_matches(function() hist:add("a") end, "add takes %(comm, bytes%), and bytes must be a finite number")
    assert.error_matches(function() hist:add("a", 1, 2) end, "given more")
    assert.error_matches(function() hist:merge(new()) end, "cannot merge")
    assert.same({}, hist:rows())
  end)

  it("gives small whole numbers bars with whole ends", function()
    local sizes = xperf.stats()
    for _, size in ipairs({ 5, 5, 7 }) do sizes:add(size) end
    assert.same({ { low = 5, high = 6, n = 2 }, { low = 6, high = 7, n = 0 }, { low = 7, high = 8, n = 1 } },
      require("xperf.hist.histogram").bins(sizes))
  end)

  it("prints values within a factor of two of each other in different bars", function()
    local printed = support.ok({ "lua", support.file("h.lua", [[
      local hist = require("xperf").hist { keys = { "comm" }, fields = { latency = "distribution" } }
      for _ = 1, 300 do hist:add("a", 1100) end
      for _ = 1, 100 do hist:add("a", 1900) end
      hist:add("a", 1e9)
      hist:print()
    ]]) }).stdout
    assert.matches("\n%s+1,088 %- 1,%d+%s+300 |" .. ("#"):rep(40) .. "\n", printed)
    assert.matches("\n%s+1,8%d+ %- 1,920%s+100 |" .. ("#"):rep(14) .. "\n", printed)
  end)
end)

describe("the engine's rows", function()
  it("are found alike whether or not one key nearly decides them", function()
    local cells = require("xperf.core.hist")
    for _, ranges in ipairs({ { 900, 1 }, { 900, 3 }, { 7, 11 }, { 2 ^ 31, 2 } }) do
      local found, expected, count = cells.new(2), {}, 0
      for _ = 1, 2 do -- the second time it already has rows
        local columns = { cells.numbers(1000), cells.numbers(1000) }
        for i = 0, 999 do columns[1][i], columns[2][i] = math.random(ranges[1]), math.random(ranges[2]) end
        local rows = found:find_rows(columns, 1000)
        for i = 0, 999 do
          local name = columns[1][i] .. " " .. columns[2][i]
          if not expected[name] then count, expected[name] = count + 1, count + 1 end
          assert.equal(expected[name], rows[i])
        end
      end
      assert.equal(count, found:count())
    end
  end)

  it("have names in which any byte is escaped wherever it stands", function()
    local inert = require("xperf.core.text").inert
    for byte = 0, 255 do
      local shown = (byte < 32 or byte > 126) and ("\\x%02x"):format(byte) or string.char(byte)
      for before = 0, 9 do
        local head, tail = ("~"):rep(before), (" "):rep(9 - before)
        assert.equal(head .. shown .. tail, inert(head .. string.char(byte) .. tail))
      end
    end
  end)
end)
