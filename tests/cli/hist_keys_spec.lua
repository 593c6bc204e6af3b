-- Which of a hist's keys share a row, and where a mistake in a tail call is said to be.
local perfdata = require("support.perfdata")
local reports = require("support.reports")
local scripts = require("support.scripts")
local support = require("support")
local xperf = require("xperf")

local function hist_over(paths, key_of, options)
  local hist = xperf.hist { keys = { "key" }, fields = { "period", { name = "each", combine = "mean" } } }
  for _, path in ipairs(paths) do
    for s in xperf.samples(path, options) do hist:add(key_of(s), s.period, s.period) end
  end
  return hist
end

describe("a hist", function()
  it("has one row for the stacks that pass through the same functions, so that a limit ranks them", function()
    local address, mapping, flag = reports.kernel({ "main", "spread", "single" })
    local description = { mapping, sample = "ip tid time period callchain" }
    local function sample(name, offset, period)
      table.insert(description, { "sample", mode = "kernel", period = period, ip = address(name, offset),
        callchain = { "kernel", address(name, offset), address("main", 8) } })
    end
    for offset = 1, 3 do sample("spread", offset, 2 * offset) end
    sample("single", 1, 10)
    local hist = hist_over({ perfdata.write(support.path("stacks.data"), description) },
      function(s) return s.stack end, { kallsyms = flag:match("=(.*)") })
    assert.equal(2, #hist:rows())
    assert.same({ { key = "main;spread", count = 3, period = 12, each = 4 } }, hist:table({ limit = 1 }):rows())
  end)

  it("has a function once over two recordings, and two static functions of one name apart", function()
    local folder = support.folder({
      ["a.c"] = "static void helper(void) {} void a(void) { helper(); }",
      ["b.c"] = "static void helper(void) {} void b(void) { helper(); }",
    })
    support.must("gcc -g -shared -fPIC a.c b.c -o two.so", { cwd = folder })
    local library, base = folder .. "/two.so", 0x10000000
    local description = { { "mmap", start = base, size = 0x10000, path = library } }
    for start, name in support.must({ "nm", "-n", library }).stdout:gmatch("(%x+) [tT] (%l+)\n") do
      table.insert(description, { "sample", ip = base + tonumber(start, 16), period = name == "helper" and 1 or 5 })
    end
    local path = perfdata.write(support.path("two.data"), description)
    local hist = hist_over({ path, path }, function(s) return s.sym end)
    assert.same({ { "a", 10 }, { "b", 10 }, { "helper (a.c)", 2 }, { "helper (b.c)", 2 } },
      reports.cells(hist:table():plain(), "key", "period"))
    local again = hist_over({ path }, function(s) return s.sym end):table()
    assert.same({ 5, 5, 1, 1 }, hist:table():join(again, { on = "key" }):values("period_other"))
    assert.equal("a", hist:rows()[1].key.name)
    assert.equal(1, #hist_over({ path, path }, function(s) return s.dso end):rows())
  end)
end)

describe("an error in a tail call", function()
  local data = perfdata.write(support.path("one.data"), { { "sample" } })

  it("has its file and line in a hook", function()
    local script = scripts.file([[
      local h = xperf.hist { keys = { "a" }, fields = { "b" } }
      script:on("*", function(s)
        return h:add(s.comm)
      end)]])
    local said = support.xperf({ "script", "-s", script, "-i", data }).stderr
    assert.matches("^[^\n]*hook.lua:4: add takes %(a, b%)", said)
  end)

  it("has its file and line in a program, and in a function of a row", function()
    local made = 'local t = require("xperf").table { columns = { "n" }, rows = { { n = 1 } } }\n'
    for code, message in pairs({
      ['return t:sort("m")'] = "unknown column 'm'",
      ['return t:fliter("n")'] = "attempt to call method 'fliter' %(a nil value%); did you mean 'filter'%?",
      ["t:filter(function(row)\nreturn string.rep(nil) end)"] = "bad argument",
      ['t:filter(function(row)\nreturn error("mine") end)'] = "mine",
    }) do
      local said = support.xperf({ "lua", support.file("tail.lua", made .. code) }).stderr
      assert.matches("^[^\n:]*tail.lua:" .. (code:find("\n") and 3 or 2) .. ": " .. message, said)
    end
  end)
end)
