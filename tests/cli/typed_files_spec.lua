local reports = require("support.reports")
local support = require("support")

local function recording()
  return reports.of_stacks({ { "main;work", period = 3 }, { "main;rest", period = 1 } })
end

local function reading(command, flag)
  return function(path) return { command, flag, path, unpack(recording()) } end
end

-- The file's name, its text, and the command whose output shows that text.
local KINDS = {
  { "metric.yaml", "größe:\n  formula: 2 * x\n  events: { x: cs }\n  examples:\n    - { x: 2, expect: 4 }\n",
    function(path) return { "check", path } end, "1 metric, 1 example" },
  { "layout.yaml", "title: größe\ngroup_by: [sym]\ncolumns: [samples]\n", reading("report", "--layout") },
  { "key.yaml", "from: sym\nrules:\n  - { match: work, value: größe }\n", reading("report", "-s") },
  { "policy.lua", 'return require("xperf").merge_policy {\n  about = "größe",\n  key = function() end,\n}\n',
    function(path) return { "check", path } end, "a merge policy" },
  { "script.lua", 'local script = require("xperf").script {}\nscript:on("*", function() print("größe") end)\n'
    .. "return script\n", reading("script", "-s") },
  { "budget.yaml", "cpu_time:\n  about: größe\n  rise: 10%\n",
    function(path) return { "check", path } end, "a budget" },
}

describe("with a BOM, CRLF, blank lines, comments, non-ASCII text and spaces in its path,", function()
  for _, kind in ipairs(KINDS) do
    it(kind[1] .. " works", function()
      local comment = kind[1]:find("lua$") and "-- 注釈" or "# 注釈"
      local text = "\239\187\191" .. comment .. "\r\n" .. kind[2]:gsub("\n", " \r\n\r\n" .. comment .. "\r\n")
      assert.matches(kind[4] or "größe", support.ok(kind[3](support.file("my größe/a " .. kind[1], text))).stdout)
    end)
  end

  local function typed(name, lines)
    return support.file("my größe/" .. name, "\239\187\191# 注釈\r\n\r\n" .. table.concat(lines, " \r\n\r\n") .. "\r\n")
  end

  it("a list of names works", function()
    local input = reports.of_stacks({ { "größe", period = 3 }, { "rest", period = 2 }, { "work", period = 1 } })
    local list = "file://" .. typed("a list", { "größe", "work" })
    assert.equal("sym\ngröße\nwork\n", reports.text(input, "--symbols", list, "-F", "sym", "--format=csv"))
    local empty = "file://" .. support.file("empty", "\r\n")
    assert.matches("is empty", support.xperf({ "report", "--symbols", empty, unpack(input) }).stderr)
  end)
end)

describe("a module that was pasted or cut short", function()
  it("is refused with the cause", function()
    for text, cause in pairs({
      ["```yaml\ncpu_time: 1%\n```\n"] = "remove the ``` lines", ["a: 1\nb:\194\1602\nc: 3\n"] = "no%-break spaces",
      ["a:\n\tb: 1\n"] = "not tabs", ["# nothing\n"] = "is empty",
    }) do
      local result = support.xperf({ "check", support.file("pasted.yaml", text) })
      assert.equal(1, result.status)
      assert.matches(cause, result.stderr)
    end
  end)

  it("is refused with the cause in Lua too", function()
    for text, cause in pairs({
      ["```lua\nreturn {}\n```\n"] = "remove the ``` lines", ["local\194\160a\nreturn {}"] = ":2: .*no%-break spaces",
      ["\27[1mreturn {}"] = "colour codes", ["return { a = “b c” }"] = "curly quotes", ["\n\nreturn\0"] = ":3: .*NUL",
    }) do
      assert.matches(cause, support.xperf({ "check", support.file("pasted.lua", text) }).stderr)
    end
  end)

  it("is called empty, whatever its kind", function()
    for _, flag in ipairs({ "--layout", "-s" }) do
      assert.matches("is empty", support.xperf(reading("report", flag)(support.file("a.yaml", "# nothing\n"))).stderr)
    end
  end)
end)

describe("what people write is refused past the limit", function()
  local aliases, chain, keys = { "a0: &a0 [x, x]" }, {}, {}
  for i = 1, 40 do aliases[i + 1] = ("a%d: &a%d [*a%d, *a%d]"):format(i, i, i - 1, i - 1) end
  for i = 1, 1100 do chain[i] = ("m%d: { formula: %s }"):format(i, i < 1100 and "m" .. i + 1 or 1) end
  for i = 1, 64 do keys[i] = ("time=%ds"):format(i) end

  for cause, text in pairs({
    ["nested more than 64 deep"] = ("["):rep(100000), ["more than a million values"] = table.concat(aliases, "\n"),
    ["more than 1000 deep"] = table.concat(chain, "\n"), ["too long"] = "m:\n  formula: " .. ("1 + "):rep(20000) .. 1,
  }) do
    it("in a module: " .. cause, function()
      local result = support.capped({ "check", support.file("m.yaml", text) })
      assert.equal(1, result.status)
      assert.matches(cause, result.stderr)
    end)
  end

  for cause, flag in pairs({
    ["limit of 16 MiB"] = "--layout=/dev/zero", ["CPUs below 65536"] = "--cpu=0-65536",
    ["more than 63 keys"] = "--sort=" .. table.concat(keys, ","),
  }) do
    it("in a report: " .. cause, function()
      local result = support.capped({ "report", flag, unpack(recording()) })
      assert.equal(1, result.status)
      assert.matches(cause, result.stderr)
    end)
  end
end)
