-- The column table, against arithmetic and against plain Lua on random rows.
local exact = require("xperf.core.exact")
local xperf = require("xperf")

local function costs()
  return xperf.table {
    name = "costs", columns = { "dso", "sym", "tid", { name = "period", format = "count" } },
    rows = {
      { dso = "app", sym = "parse", tid = 1, period = 30 }, { dso = "libc", sym = "memcpy", tid = 1, period = 50 },
      { dso = "app", sym = "main", tid = 2, period = 10 }, { dso = "app", sym = "parse", tid = 2, period = 10 },
    },
  }
end

local function column_of(values)
  local rows = {}
  for i = 1, values.n or #values do rows[i] = { v = values[i], place = i } end
  return xperf.table { columns = { "v", "place" }, rows = rows }
end

local function refuses(message, act)
  local ok, problem = pcall(act)
  assert.is_false(ok)
  assert.matches(message, problem, 1, true)
end

describe("a table", function()
  it("gives back plain rows that last", function()
    local given = { { a = "x", b = true, c = { 1, 2 } }, { b = false, c = exact.unsigned(-1ULL), reason = "no a" } }
    local t = xperf.table { columns = { "a", "b", "c" }, rows = given }
    local rows = t:rows()
    assert.same(given, rows)
    assert.is_nil(getmetatable(rows[1]))
    rows[1].a, given[1].a = "changed", "changed"
    assert.equal("x", t:row(1).a)
    assert.is_nil(t:row(3))
  end)

  it("filters by a formula and by a function, and leaves the original alone", function()
    local t = costs()
    assert.same({ "parse", "memcpy" }, t:filter("period > 10 and tid == 1"):values("sym"))
    assert.same({ "memcpy" }, t:filter(function(row) return row.dso == "libc" end):values("sym"))
    assert.equal(4, t.count)
  end)

  it("sorts by several columns, with numbers before text and missing values last", function()
    assert.same({ "memcpy", "parse", "main", "parse" }, costs():sort("-period", "sym"):values("sym"))
    local mixed = column_of({ "b", 10, nil, "ab", 9, "abcdefgh", "abcdefg", n = 7 })
    assert.same({ 5, 2, 4, 7, 6, 1, 3 }, mixed:sort("v"):values("place"))
    assert.same({ 1, 6, 7, 4, 2, 5, 3 }, mixed:sort("-v"):values("place"))
  end)

  it("sorts addresses by their values, and labels them in hexadecimal", function()
    local sorted = column_of({ exact.address(0x10ULL), exact.address(9ULL) }):sort("v")
    assert.same({ { v = "0x9", place = 2 }, { v = "0x10", place = 1 } }, sorted:rows())
  end)

  it("limits the whole, or each set of rows", function()
    assert.same({ 50, 30 }, costs():sort("-period"):limit(2):values("period"))
    assert.same({ 50, 30, 10 }, costs():sort("-period"):limit(2, "dso"):values("period"))
    assert.equal(0, costs():limit(0).count)
  end)

  it("adds columns, and says why a row has no value", function()
    local calls = 0
    local t = costs():add({ name = "each", formula = "period / (tid - 1)" })
      :add({ name = "share", share_of = "period" }):add({ name = "within", share_of = "period", per = "dso" })
      :add({ name = "both", value = function(row) return row.dso .. ":" .. row.sym end })
      :add({ name = "loud", from = "dso", map = function(dso) calls = calls + 1 return dso:upper() end })
    assert.same({ dso = "app", sym = "parse", tid = 1, period = 30, share = 30, within = 60, both = "app:parse",
      loud = "APP", reason = "each: division by zero" }, t:row(1))
    assert.equal(10, t:row(3).each)
    assert.equal(2, calls)
  end)

  it("selects columns, and still lets formulas read the others", function()
    assert.same({ { sym = "memcpy" } }, costs():select("sym"):filter("period > 40"):rows())
  end)

  it("regroups", function()
    local measures = { "period", "count", "tid.distinct", "period.max", "period.min", "period.mean",
      { name = "all", from = "period", combine = "distribution" } }
    local app = costs():group("dso", measures):row(1)
    assert.same({ "app", 50, 3, 2, 30, 10, 50 / 3 },
      { app.dso, app.period, app.count, app["tid.distinct"], app["period.max"], app["period.min"], app["period.mean"] })
    local spread = costs():group("dso", measures):group({}, { "all", "all.median", "all.max" })
    assert.same({ 4, 100 }, { spread:values("all")[1].n, spread:values("all")[1].sum })
    assert.equal(50, spread:row(1)["all.max"])
    assert.same({ { dso = "app", count = 3 }, { dso = "libc", count = 1 } }, costs():group("dso"):rows())
  end)

  it("keeps integers beyond 2^53 exact", function()
    local large = exact.unsigned(0x8000000000000001ULL)
    local t = column_of({ large + 1, large, 5, large })
    assert.same({ 3, 2, 4, 1 }, t:sort("v"):values("place"))
    assert.same({ 1, 2, 1 }, t:group("v"):values("count"))
    assert.equal("9223372036854775814", tostring(column_of({ large, 5 }):group({}, { "v" }):row(1).v))
    assert.equal(large + 1, t:group({}, { "v.max" }):row(1)["v.max"])
  end)

  it("joins", function()
    local owners = { columns = { "dso", "owner", "period" }, rows = {
      { dso = "app", owner = "web", period = 1 }, { dso = "libz", owner = "infra", period = 2 },
    } }
    local by_dso = costs():group("dso", { "period" })
    local app, libc = { dso = "app", period = 50, owner = "web", period_other = 1 }, { dso = "libc", period = 50 }
    assert.same({ app, libc }, by_dso:join(owners, { on = "dso" }):rows())
    assert.same({ app }, by_dso:join(owners, { on = "dso", keep = "both" }):rows())
    assert.same({ app, libc, { dso = "libz", owner = "infra", period_other = 2 } },
      by_dso:join(owners, { on = "dso", keep = "all" }):rows())
    assert.equal(3 * 3 + 1, costs():join(costs(), { on = "dso" }).count)
  end)

  it("labels, orders and identifies values by their type", function()
    local version = {
      name = "version", label = function(v) return "v" .. v.number end, rank = function(v) return v.number end,
      identity = function(v) return v.number end,
    }
    local function of(...)
      local rows = {}
      for i, number in ipairs({ ... }) do rows[i] = { v = { number = number }, n = 1 } end
      return xperf.table { columns = { { name = "v", type = version }, "n" }, rows = rows }
    end
    assert.same({ { v = "v9", n = 1 }, { v = "v10", n = 2 } }, of(10, 9, 10):group("v", { "n" }):sort("v"):rows())
    assert.same({ 2, 1 }, of(1):append(of(1, 2)):group("v"):values("count"))
    local by_text = of(1, 2):join({ columns = { "v", "x" }, rows = { { v = "v2", x = 7 } } }, { on = "v" })
    assert.equal(7, by_text:row(2).x)
    assert.equal(1, of(10, 9):filter(function(row) return row.keys.v.number > 9 end).count)
  end)

  it("splits into tables that do all that it does", function()
    local parts = costs():split("tid")
    assert.same({ "parse", "memcpy" }, parts[1]:values("sym"))
    assert.same({ "main", "parse" }, parts[2]:sort("sym"):values("sym"))
    assert.same({ { dso = "app", period = 20 } }, parts[2]:group("dso", { "period" }):rows())
    assert.same({ 30, 10, 10 }, costs():split("dso")[1]:values("period"))
  end)

  it("groups and sorts random rows as plain Lua does", function()
    math.randomseed(15)
    local rows, sums, wanted = {}, {}, {}
    for i = 1, 5000 do
      rows[i] = { a = ("name_of_" .. math.random(40)):rep(2), b = math.random(30) / 4, n = math.random(-50, 50) }
      local key = rows[i].a .. " " .. rows[i].b
      if not sums[key] then
        sums[key] = { a = rows[i].a, b = rows[i].b, n = 0 }
        wanted[#wanted + 1] = sums[key]
      end
      sums[key].n = sums[key].n + rows[i].n
    end
    table.sort(wanted, function(x, y) return x.a < y.a or x.a == y.a and x.b > y.b end)
    local t = xperf.table { columns = { "a", "b", "n" }, rows = rows }
    assert.same(wanted, t:group({ "b", "a" }, { "n" }):sort("a", "-b"):rows())
  end)

  it("works with no rows", function()
    local none = costs():filter("period < 0")
    assert.same({}, none:sort("sym"):group("dso", { "period.p99" }):join(costs(), { on = "dso" }):limit(3):rows())
    assert.same({}, none:split("dso"))
  end)

  it("names each mistake, and the nearest name", function()
    local t, meant = costs(), "unknown column 'peroid'; did you mean 'period'?"
    refuses(meant, function() t:filter("peroid > 0") end)
    refuses(meant, function() t:filter(function(row) return row.peroid end) end)
    refuses(meant, function() t:sort("-peroid") end)
    refuses(meant, function() t:group("dso", { "peroid" }) end)
    refuses("did you mean 'distinct'?", function() t:group("dso", { "tid.distnict" }) end)
    refuses("did you mean 'formula'?", function() t:add({ name = "x", fromula = "1" }) end)
    refuses("did you mean 'keep'?", function() t:join(t, { on = "dso", kep = "all" }) end)
    refuses("the column 'sym' holds no numbers", function() t:filter("sym > 0") end)
    refuses("no row has 'hots'; did you mean 'host'?",
      function() xperf.table { columns = { "hots" }, rows = { { host = "a" } } } end)
  end)
end)
