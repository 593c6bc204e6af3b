local formula = require("xperf.metric.formula")

local function evaluate(text, values)
  return formula.compile(assert(formula.parse(text)))(values or {})
end

local function mistake(text)
  return (select(2, formula.parse(text)))
end

describe("a formula", function()
  it("follows the usual precedence", function()
    for text, expected in pairs({
      ["1 + 2 * 3"] = 7, ["(1 + 2) * 3"] = 9, ["8 / 4 / 2"] = 1, ["8 - 4 - 2"] = 2, ["-2 * -3"] = 6, ["7 % 4"] = 3,
      ["1e3 + .5 + 0x10"] = 1016.5, ["1 < 2 and not 3 <= 2"] = 1, ["0 or 2 != 2"] = 0, ["1 + 1 == 2"] = 1,
      ["1 if 0 else 2 if 0 else 3"] = 3, ["min(3, 1, 2) + max(4, 5) + abs(-2)"] = 8, ["d_ratio(1, 0)"] = 0,
      ["floor(sqrt(10))"] = 3,
    }) do
      assert.equal(expected, evaluate(text), text)
    end
  end)

  it("takes dotted, indexed and quoted names, and runs none of them", function()
    local odd = '"]) os.exit(3) --%s $1'
    local text = ("a.p99 + b[0] + \"page-faults\" + sched:switch + #n + order + `%s` + a.p99"):format(odd)
    local names = { "a.p99", "b[0]", "page-faults", "sched:switch", "#n", "order", odd }
    assert.same(names, formula.names(assert(formula.parse(text))))
    local values = {}
    for i, name in ipairs(names) do values[name] = i end
    assert.equal(29, evaluate(text, values))
  end)

  it("gives no value and a reason for a missing operand or a zero divisor", function()
    assert.same({ nil, "no value for b", "b" }, { evaluate("a / b", { a = 1 }) })
    assert.same({ nil, "division by zero" }, { evaluate("min(1, a / b)", { a = 1, b = 0 }) })
    assert.same({ nil, "the result is not a finite number" }, { evaluate("1e999") })
    assert.equal(5, evaluate("a / b if b > 0 else 5", { b = 0 }))
  end)

  it("drops the branch that a constant rules out", function()
    local tree = formula.prune(assert(formula.parse("(a if smt else b) + (c if e > 1 else d)")), { smt = 0 })
    assert.same({ "b", "e", "c", "d" }, formula.names(tree))
  end)

  it("names the column of a mistake", function()
    assert.equal("column 5 of the formula: expected a name or a number, found '*'", mistake("a + * b"))
    assert.matches("column 7 .* expected '%)', found the end", mistake("(a + b"))
    assert.matches("column 1 .* did you mean 'max'", mistake("mux(a, b)"))
    assert.matches("column 3 .* unexpected ';'", mistake("a ; b"))
    assert.matches("column 5 .* exponent is too large", mistake("a / 0e" .. ("3"):rep(30)))
    assert.matches("do not chain", mistake("1 < a < 3"))
    assert.matches("expected 'else'", mistake("a if b"))
    assert.matches("found the end", mistake(""))
  end)

  it("may be long, within limits", function()
    assert.equal(5001, evaluate(("a + "):rep(5000) .. "a", { a = 1 }))
    assert.equal(41, evaluate(("1 + ("):rep(40) .. "1" .. (")"):rep(40)))
    assert.matches("nested too deeply", mistake(("("):rep(100000)))
    assert.matches("nested too deeply", mistake(("-"):rep(100000)))
    assert.matches("too long", mistake(("(a + a + a) * "):rep(5000) .. "a"))
    assert.matches("too long, with over 6000 terms", mistake(("a + "):rep(100000) .. "a"))
  end)
end)

describe("a long group that a formula repeats", function()
  local GROUP = '((first_operand if smt else "odd)name") / (second_operand - 1))'
  local PLAIN = "((first_operand if smt else third_operand) / (second_operand - 1))"

  it("has its value in every place, also once pruned", function()
    for _, group in ipairs({ GROUP, PLAIN }) do
      local tree = assert(formula.parse(("G * G + (G + 1 if G > 100 else G + 2) * (G + G)"):gsub("G", group), nil))
      local values = { smt = 1, first_operand = 12, second_operand = 5 }
      assert.equal(3 * 3 + 5 * 6, formula.compile(tree)(values))
      local pruned = formula.prune(tree, { smt = 1 })
      assert.same({ "first_operand", "second_operand" }, formula.names(pruned))
      assert.equal(39, formula.compile(pruned)(values))
    end
  end)

  it("says why it has none", function()
    local run = formula.compile(assert(formula.parse(PLAIN .. " + " .. PLAIN)))
    assert.same({ nil, "division by zero" }, { run({ smt = 1, first_operand = 1, second_operand = 1 }) })
    assert.equal("third_operand", select(3, run({ smt = 0, second_operand = 2 })))
  end)
end)
