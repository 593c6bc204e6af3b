local input_text = require("xperf.metric.input_text")

describe("an input's number", function()
  it("is found in a file as people and programs write it", function()
    for _, text in ipairs({ "600", "600\n", "600\r\n", "\239\187\191600\r\n", " \t600  \n\n", "600 requests\n",
      "600req", "+600", "600.0", "6e2", "0x258", "# served so far: 1\n600", "served: 600", '"600"',
      "served\r600\r", "600." }) do
      assert.equal(600, (input_text.in_file(text, {})), text)
    end
  end)

  it("follows its field", function()
    for _, text in ipairs({ "VmHWM:\t 9 kB\nrss:\t  600 kB\n", "total_rss 1\nrss_huge 2\nrss 600", "a=1 rss=600 b=2",
      '{"pid": 7, "rss": 600, "x": 1}', "RSS : 600\r\n", "pid,7\nrss,600\n", "rss;600;",
      "the rss is below\nrss 600" }) do
      assert.equal(600, (input_text.in_file(text, { field = "rss" })), text)
    end
    local pressure = "some avg10=0.50 avg60=0.00 total=600\nfull avg10=0.00 avg60=0.00 total=7\n"
    assert.equal(600, (input_text.in_file(pressure, { field = "some total" })))
    assert.same({ 600, 7, 607 }, {
      (input_text.in_file(pressure, { field = "total", lines = "first" })),
      (input_text.in_file(pressure, { field = "total", lines = "last" })),
      (input_text.in_file(pressure, { field = "total", lines = "sum" })),
    })
  end)

  it("is the sum of the Prometheus series that have the labels", function()
    local text = [[
# HELP requests_total 5 kinds of request
# TYPE requests_total counter
requests_total{code="200",path="/a} 9 \"b\""} 500 1700000000000
requests_total{code="200",path="/"} 7e1
requests_total{ code="500", } 30
requests_total_created{code="200"} 1.7e9
other{about="requests_total 3"} 1
]]
    for field, expected in pairs({ requests_total = 600, ['requests_total{code="200"}'] = 570,
      ['requests_total{path="/",code="200"}'] = 70 }) do
      assert.equal(expected, (input_text.in_file(text, { field = field })), field)
    end
    assert.matches("has no", (select(2, input_text.in_file(text, { field = 'requests_total{code="404"}' }))))
  end)

  it("is never guessed", function()
    for text, reason in pairs({
      [""] = "empty", ["\n"] = "empty", max = "no number", NaN = "no number", ["1e999"] = "no number",
      ["1,234"] = "ambiguous", ["1 234"] = "ambiguous", ["1.234.567"] = "ambiguous", ["1'234"] = "ambiguous",
      ["1\194\160234"] = "ambiguous", ["1.5k"] = "rounded", ["12 34"] = "several numbers", ["1\n2"] = "2 lines",
      ["\255\2546\0"] = "UTF%-16", ["60\0\0"] = "NUL",
    }) do
      local value, given = input_text.in_file(text, {})
      assert.is_nil(value, text)
      assert.matches(reason, given)
    end
  end)

  it("is found in a line of output", function()
    for template, line in pairs({
      ["loaded {n} rows"] = "12:00 loaded 5 files, loaded \27[1m600\27[0m rows in 3 s",
      ["{n} rows"] = "1 table, 600 rows",
      ["Complete requests"] = "Complete requests:      600", ["({n})"] = "done (600)",
    }) do
      assert.equal(600, (input_text.in_line(template)(line)), template)
    end
    assert.same({}, { input_text.in_line("loaded {n} rows")("unloaded 3 rows") })
    assert.matches("ambiguous", (select(2, input_text.in_line("{n} rows")("1,600 rows"))))
    assert.matches("ambiguous", (select(2, input_text.in_line("{n} rows")("1 600 rows"))))
  end)
end)
