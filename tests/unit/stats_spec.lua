local xperf = require("xperf")

local function of(values)
  local stats = xperf.stats()
  for _, value in ipairs(values) do stats:add(value) end
  return stats
end

local function summary(stats)
  return { stats.n, stats.sum, stats.mean, stats.min, stats.max, stats.stddev, stats:quantile(0.5) }
end

describe("xperf.stats", function()
  it("summarises, with the sample's deviation", function()
    assert.same({ 8, 40, 5, 2, 9, math.sqrt(32 / 7), 4 }, summary(of({ 2, 4, 4, 4, 5, 5, 7, 9 })))
    assert.equal(1, of({ 1e15 + 1, 1e15 + 2, 1e15 + 3 }).stddev)
  end)

  it("has no value where there are too few", function()
    assert.same({ 0, 0 }, summary(of({})))
    assert.is_nil(of({ 3 }).stddev)
  end)

  it("gives quantiles within 1%, over any range and sign, in few buckets", function()
    local values = {}
    for i = 1, 100000 do values[i] = (i % 5 == 0 and -1 or 1) * 1.0002 ^ (i * 7919 % 100003) / 1000 end
    local stats = of(values)
    table.sort(values)
    for _, q in ipairs({ 0.001, 0.1, 0.25, 0.5, 0.9, 0.99, 0.999, 1 }) do
      local exact = values[math.floor(q * #values + 0.5)]
      assert.near(exact, stats:quantile(q), math.abs(exact) / 100)
    end
    assert.is_true(#stats:buckets() <= 2 * 128 * 30)
  end)

  it("merges to what one object would hold", function()
    local whole, parts = xperf.stats(), { xperf.stats(), xperf.stats(), xperf.stats() }
    for i = 1, 3000 do
      whole:add(i * i * 1001)
      parts[i % 3 + 1]:add(i * i * 1001)
    end
    local merged = xperf.stats():merge(parts[3]):merge(parts[1]:merge(parts[2]))
    assert.same(summary(whole), summary(merged))
    assert.same(whole:buckets(), merged:buckets())
    assert.equal(6000, merged:merge(merged).n)
  end)

  it("lists its buckets in order", function()
    assert.same({ { low = -129, high = -128, n = 1 }, { low = 256, high = 258, n = 2 } },
      of({ 257, -128, 256 }):buckets())
  end)

  it("refuses what is not a number, a quantile or a statistic", function()
    assert.error_matches(function() xperf.stats():add(0 / 0) end, "finite number")
    assert.error_matches(function() xperf.stats():quantile(99) end, "from 0 to 1")
    assert.error_matches(function() xperf.stats():merge({}) end, "another stats object")
    assert.error_matches(function() return xperf.stats().stdev end, "did you mean 'stddev'")
  end)
end)
