local exact = require("xperf.core.exact")
local xperf = require("xperf")

local function sorted_values(values, count, descending)
  local rows, sorted = {}, {}
  for i = 1, count do rows[i] = { value = values[i] } end
  local t = xperf.table { columns = { "value" }, rows = rows }
  for i, row in ipairs(t:sort(descending and "-value" or "value"):rows()) do
    sorted[i] = tostring(row.value)
  end
  return sorted
end

describe("rows in order", function()
  it("have numbers before text, and missing values last in both directions", function()
    local values = { "b", nil, 2, -math.huge, "", -0.5 }
    assert.same({ "-inf", "-0.5", "2", "", "b", "nil" }, sorted_values(values, 6))
    assert.same({ "b", "", "2", "-0.5", "-inf", "nil" }, sorted_values(values, 6, true))
  end)

  it("tell apart integers that a Lua number would round", function()
    local values = {
      exact.unsigned(0xffffffffffffffffULL), exact.unsigned(9007199254740993ULL), 2 ^ 53,
      exact.unsigned(0xfffffffffffffffeULL), exact.signed(-9223372036854775807LL), exact.signed(-9223372036854775806LL),
    }
    assert.same({
      "-9223372036854775807", "-9223372036854775806", tostring(2 ^ 53), "9007199254740993", "18446744073709551614",
      "18446744073709551615",
    }, sorted_values(values, 6))
  end)

  it("agree with Lua's own comparisons on random rows, and keep ties as they came", function()
    math.randomseed(7)
    local PIECES, rows = { "", "\0", "a", "\255", "std::vector<int>::" }, {}
    for i = 1, 3000 do
      local pieces = {}
      for k = 1, math.random(0, 4) do pieces[k] = PIECES[math.random(#PIECES)] end
      rows[i] = { cost = math.random(-3, 3) / 2, name = table.concat(pieces), position = i }
    end
    local found = xperf.table({ columns = { "cost", "name", "position" }, rows = rows }):sort("-cost", "name"):rows()
    table.sort(rows, function(a, b)
      if a.cost ~= b.cost then return a.cost > b.cost end
      if a.name ~= b.name then return a.name < b.name end
      return a.position < b.position
    end)
    assert.same(rows, found)
  end)
end)
