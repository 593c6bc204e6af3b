local loader = require("xperf.module.loader")
local schema = require("xperf.module.schema")
local support = require("support")

local SPEC = { type = "record", fields = {
  formula = { type = "string", required = true },
  limit = { type = "integer", default = 7 },
  live = { type = "boolean" },
  groups = { type = "list", of = { type = "string" } },
} }

local function checked(name, text)
  local module = loader.read(support.file(name, text))
  return schema.check(SPEC, module.value, module.place)
end

local function mistake(name, text)
  local ok, message = pcall(checked, name, text)
  assert.is_false(ok)
  return message:match("[^/]*$")
end

describe("a module", function()
  it("is the same in YAML and in Lua", function()
    local expected = { formula = "on", limit = 10, live = true, groups = { "a" } }
    assert.same(expected, checked("m.yaml", "formula: on\nlimit: 010\nlive: yes\ngroups: a\n"))
    assert.same(expected, checked("m.lua", "return { formula = 'on', limit = 10, live = true, groups = 'a'}"))
  end)

  it("may have a BOM, CRLF, blank lines, comments and another letter case", function()
    assert.same({ formula = "é", limit = 7 }, checked("a b.YAML", "\239\187\191# x\r\n\r\nFormula: é\r\n"))
    assert.same({ formula = "é", limit = 7 }, checked("a b.lua", "\239\187\191\r\nreturn { formula = 'é' }\r\n"))
  end)

  it("names the line of a mistake and the nearest key", function()
    local expected = ":3: unknown key 'limti'; did you mean 'limit'?"
    assert.equal("m.yaml" .. expected, mistake("m.yaml", "formula: a\n\nlimti: 1\n"))
    assert.equal("m.lua" .. expected, mistake("m.lua", "return {\n formula = 'a',\n limti = 1 }"))
    assert.equal("m.yaml:2: 'limit' must be a whole number, not 'x'", mistake("m.yaml", "formula: a\nlimit: x"))
    assert.matches("m.yaml:2: duplicate key 'formula'", mistake("m.yaml", "formula: a\nformula: b"))
    assert.matches("m.yaml:2: not valid YAML", mistake("m.yaml", "formula: a\n\tlimit: 1"))
    assert.matches("m.lua:2: ", mistake("m.lua", "return {\n formula = = }"))
    assert.matches("UTF%-16", mistake("m.yaml", "\255\254f\0"))
  end)
end)

describe("the search path", function()
  local finder = [[print(require("xperf.module.loader").find("keys", "mine").value.from)]]

  it("takes the first match, and never the current directory", function()
    local first = support.folder({ ["keys/mine.yaml"] = "from: first" })
    local config = support.folder({ ["xperf/keys/mine.yaml"] = "from: config" })
    local program = { "lua", support.file("find.lua", finder) }
    assert.equal("first\n", support.ok(program, { env = { XPERF_PATH = first, XDG_CONFIG_HOME = config } }).stdout)
    assert.equal("config\n", support.ok(program, { env = { XDG_CONFIG_HOME = config } }).stdout)
    assert.equal(1, support.xperf(program, { cwd = first, env = { XPERF_PATH = ":" } }).status)
  end)

  it("leaves the current directory out of Lua's own paths", function()
    local folder = support.folder({ ["planted.lua"] = "print('ran')", ["main.lua"] = "require('planted')" })
    local result = support.xperf({ "lua", "main.lua" }, { cwd = folder, env = { LUA_PATH = "./?.lua;;" } })
    assert.same({ 1, "" }, { result.status, result.stdout })
  end)

  it("refuses, as root, a module that another user can write", function()
    support.need_root()
    local site = support.folder({ ["keys/mine.yaml"] = "from: site" })
    support.must({ "chown", "65534", site .. "/keys" })
    local result = support.xperf({ "lua", support.file("find.lua", finder) }, { env = { XPERF_PATH = site } })
    assert.equal(1, result.status)
    assert.matches("another user can write " .. site .. "/keys;", result.stderr, 1, true)
  end)
end)
