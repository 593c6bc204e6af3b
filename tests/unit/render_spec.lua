-- Cells as text, against Lua's own string.format and against what each kind of output needs.
local exact = require("xperf.core.exact")
local output = require("xperf.formats.output")
local sink = require("xperf.core.sink")
local text = require("xperf.core.text")
local xperf = require("xperf")

describe("a number", function()
  local numbers = { 0.125, 2.5, 0.1, 0.01, 0.001, 1e-4, 0.1 - 2 ^ -56, 99.995, 1 / 3, 1e-7, 1e300 }
  math.randomseed(7)
  for i = 1, 20000 do
    local size = 10 ^ math.random(-6, 13) -- beyond, printf decides a tie in the last digit otherwise
    numbers[#numbers + 1] = i % 2 == 0 and (math.random() - 0.5) * size or math.random(1e4) / 2 ^ math.random(12)
  end

  it("has 15 digits for programs if they give it back, and otherwise 17", function()
    for _, number in ipairs(numbers) do
      local wanted = ("%.15g"):format(number)
      if tonumber(wanted) ~= number then wanted = ("%.17g"):format(number) end
      if number % 1 == 0 and number < 2 ^ 63 then wanted = ("%d"):format(number) end
      if wanted ~= text.number(number, "exact") then assert.equal(wanted, text.number(number, "exact")) end
    end
  end)

  it("is rounded for people as Lua rounds it", function()
    for _, number in ipairs(numbers) do
      local wanted = ("%.2f%%"):format(number)
      if wanted ~= text.number(number, "percent") then assert.equal(wanted, text.number(number, "percent")) end
    end
  end)

  it("has each format of a column", function()
    for wanted, given in pairs({
      ["-1,234,568"] = { -1234567.8, "count" }, ["1,234.57"] = { 1234.567, "number" }, ["1.2K"] = { 1234, "short" },
      ["0.0123"] = { 0.01234, "number" }, ["1.13 ms"] = { 1125000, "duration" }, ["1000 B"] = { 1000, "size" },
      ["2 GiB"] = { 2 ^ 31, "size" }, ["12.0"] = { 12, "number", 1 }, ["3600 s"] = { 3.6e12, "duration" },
    }) do
      assert.equal(wanted, text.number(unpack(given)))
    end
  end)
end)

describe("text", function()
  it("cannot become a formula, whichever separator a spreadsheet takes", function()
    for given, wanted in pairs({
      ["=cmd"] = "'=cmd", [" @x"] = "' @x", ["a;=1+1;b"] = "a;'=1+1;b", ['a;"-2'] = '"a;\'""-2"', ["-"] = "-",
      ["a,=1"] = '"a,=1"', ["\t=1"] = "\\x09=1", ["operator="] = "operator=",
    }) do
      assert.equal(wanted, xperf.escape(given, "csv"))
    end
    assert.equal("a,'=1.b", xperf.escape("a,=1;b", "separated", ";"))
    assert.equal("-5", xperf.escape(-5, "csv"))
  end)

  it("cannot become markup", function()
    assert.equal("\\_\\_a_b\\_ &lt;T&gt; \\| \\*", xperf.escape("__a_b_ <T> | *", "markdown"))
  end)
end)

describe("a document", function()
  local t = xperf.table {
    name = "t", title = "Costs", totals = { share = 100, name = "total" },
    columns = { { name = "share", format = "percent" }, "name", { name = "bytes", format = "count", hidden = true } },
    rows = {
      { share = 99.5, name = "名前", bytes = exact.unsigned(-1ULL) },
      { name = "a_rather_long_name\27", bytes = 1 / 0, reason = "idle" },
    },
  }
  local function written(format) return xperf.render(t, { format = format, title = "Week", notes = { "Careful" } }) end

  it("is aligned as text", function()
    assert.equal("# Week\n\n# Costs\n  share  name\n 99.50%  名前\n"
      .. "      -  a_rather_long_name\\x1b  idle\n100.00%  total\n", written("text"))
  end)

  it("fits a terminal, in colour", function()
    local terminal = sink.memory()
    terminal.columns, terminal.colour = 21, true
    output.over(terminal):aligned(t:select("share", "name"), { headings = false })
    assert.equal(" \27[31m99.50%\27[0m  名前\n      -  a_rather_lo…  idle\n\27[31m100.00%\27[0m  total\n",
      terminal:contents())
  end)

  it("has every digit in CSV and JSON", function()
    assert.equal("share,name,bytes,reason,title\n99.5,名前,18446744073709551615,,Week\n"
      .. ",a_rather_long_name\\x1b,,idle,Week\n", written("csv"))
    assert.equal([[
{"schema": 1, "title": "Week", "tables": [
 {"name": "t", "rows": [
  {"share": 99.5, "name": "名前", "bytes": 18446744073709551615},
  {"share": null, "name": "a_rather_long_name\u001b", "bytes": null, "reason": "idle"}], ]]
      .. [["totals": {"share": 100, "name": "total", "bytes": null}}],
 "quality": [{"kind": "note", "message": "Careful"}]}
]], written("json"))
  end)

  it("has its title and notes in Markdown", function()
    assert.matches("^## Week\n\n### Costs\n\n| share | name |  |\n| %-%-: | %-%-%- .*\n> Note: Careful\n",
      written("markdown"))
  end)

  it("shows a column with a lead, or as another", function()
    local nested = xperf.table {
      columns = {
        { name = "indent", internal = true }, { name = "mark", internal = true }, { name = "dso", hidden = true },
        { name = "sym", hidden = true, lead = "mark" },
        { name = "depth", lead = "indent", shown_as = { "sym", "dso" } },
      },
      rows = {
        { depth = 1, dso = "app", mark = "?" }, { depth = 2, dso = "app", sym = "f", indent = "  ", mark = "[.] " },
      },
    }
    assert.same({ "app", "  [.] f" }, require("xperf.formats.fields").cells(nested, "depth"))
  end)
end)
