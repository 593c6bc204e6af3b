local cjson = require("cjson")
local loader = require("xperf.module.loader")
local options = require("xperf.command.options")
local registry = require("xperf.command.registry")
local support = require("support")
local system = require("xperf.core.system")

local BUILD = support.program:match("^(.*)/bin/xperf$")

local function it_once(name, test)
  if support.is_plain_pass() then it(name, test) end
end

-- The metric, the report and the hook of the quickstart, from installed files alone.
local function does_the_three_jobs(prefix)
  support.need_events()
  local tour, work = prefix .. "/share/doc/xperf/examples/tour/", support.folder()
  support.must({ "chmod", "777", work })
  support.must({ "gcc", "-O1", "-DLIMIT=5000000", tour .. "primes.c", "-o", work .. "/primes" })
  local function xperf(...)
    local run = support.must({ prefix .. "/bin/xperf", ... }, { unprivileged = true, cwd = work })
    return run.stdout .. run.stderr
  end
  assert.matches("%d[^\n]*faults_per_cpu_ms", xperf("stat", "-M", tour .. "faults.yaml", "./primes"))
  xperf("record", "./primes")
  assert.matches("%d%%[^\n]* sieve\n", xperf("report", "--stdio"))
  assert.matches("sieve +from.*check_by_division +from", xperf("script", "-s", tour .. "phases.lua"))
end

describe("an installation that was moved", function()
  local prefix = support.path("my prefix")

  setup(function()
    local first = support.path("first")
    support.must(("cmake --install %s --prefix %s"):format(support.quote(BUILD), first))
    assert(os.rename(first, prefix))
  end)

  it("uses its own files, also through a link", function()
    local link = support.path("xperf")
    support.must({ "ln", "-s", prefix .. "/bin/xperf", link })
    local home = support.must({ link, "lua", support.file("home.lua", "io.write(require('xperf.host').home)") }).stdout
    assert.equal(system.real_path(prefix) .. "/share/xperf", home)
    assert.equal("", support.must({ "find", prefix, "-type", "l", "-o", "!", "-perm", "-o=r" }).stdout)
  end)

  it("does the quickstart's jobs for an ordinary user", function() does_the_three_jobs(prefix) end)

  it("has a manual page for each command, with every flag", function()
    local function man(page)
      local run = support.must({ "man", "--warnings", "-M", prefix .. "/share/man", page },
        { env = { MANWIDTH = 1000, LC_ALL = "C.UTF-8" } })
      assert.equal("", run.stderr)
      return run.stdout
    end
    local overview = man("xperf")
    for _, name in ipairs(registry.names()) do
      local command, page = registry.find(name), man("xperf-" .. name)
      assert.matches(command.about, overview, 1, true)
      for _, option in ipairs(options.all(command)) do
        assert.matches("--" .. option.name, page, 1, true)
        assert.matches(option.about, page, 1, true)
      end
      for _, example in ipairs(command.examples or {}) do assert.matches(example, page, 1, true) end
    end
  end)

  it("has schemas that take every shipped YAML module, and refuse mistakes", function()
    local wrong = support.folder({
      ["metrics/key.yaml"] = "m: { formula: a, unitt: x }", ["metrics/missing.yaml"] = "m: { about: x }",
      ["budgets/type.yaml"] = "cpu_time: [5%]", ["layouts/key.yaml"] = "colums: [sym]",
    })
    local cases, expected = {}, {}
    for path in support.must({ "find", prefix, wrong, "-name", "*.yaml" }).stdout:gmatch("[^\n]+") do
      local kind = path:match("([^/]*)/[^/]*$")
      if loader.kinds[kind] then
        cases[path] = ("%s/share/xperf/schemas/%s.json"):format(prefix, kind)
        expected[path] = not path:find(wrong, 1, true)
      end
    end
    local run = support.must({ "/usr/bin/python3", "-c", [[
import json, jsonschema, sys, yaml
def valid(module, schema):
    schema = json.load(open(schema))
    jsonschema.Draft7Validator.check_schema(schema)
    return jsonschema.Draft7Validator(schema).is_valid(yaml.load(open(module), yaml.CSafeLoader))
print(json.dumps({module: valid(module, schema) for module, schema in json.loads(sys.argv[1]).items()}))]],
      cjson.encode(cases) })
    assert.is_true(expected[prefix .. "/share/xperf/metrics/default.yaml"])
    assert.same(expected, cjson.decode(run.stdout))
  end)

  it_once("gives an editor the types of the Lua API", function()
    local env = { PATH = ("%s:%s/build/tools/bin"):format(os.getenv("PATH"), support.root) }
    if support.run("command -v lua-language-server", { env = env }).status ~= 0 then
      support.skip("needs lua-language-server, which .ci/lint fetches")
    end
    local site = support.folder({
      [".luarc.json"] = cjson.encode({ ["runtime.version"] = "LuaJIT",
        ["workspace.library"] = { prefix .. "/share/xperf/lua" } }),
      ["mine.lua"] = [[
        local xperf = require("xperf")
        print(xperf.stats():quantile(0.5), xperf.stats().meen)
        xperf.script({ about = "" }):on("*", function(s) print(s.sym.name, s.periodd) end)]],
    })
    local report = support.run({ "lua-language-server", "--check", site, "--logpath", support.folder() }, { env = env })
    local undefined = {}
    for field in report.stdout:gmatch("Undefined field `(%w+)`") do undefined[field] = true end
    assert.same({ meen = true, periodd = true }, undefined)
  end)
end)

describe("the Debian package", function()
  it_once("names what it needs, and works unpacked", function()
    local folder = support.folder()
    support.must({ "cpack", "--config", BUILD .. "/CPackConfig.cmake", "-B", folder })
    local depends = " " .. support.must("dpkg-deb --field xperf_*.deb Depends", { cwd = folder }).stdout
    for _, package in ipairs({ "lua-lpeg", "lua-cjson", "libtraceevent1", "libtracefs1" }) do
      assert.matches(" " .. package, depends, 1, true)
    end
    support.must("dpkg-deb --extract xperf_*.deb root", { cwd = folder })
    -- Libraries that are loaded on first use appear only as text.
    local related = support.must("dpkg-deb --field xperf_*.deb Depends Recommends", { cwd = folder }).stdout
    local named = support.must("grep -rahoE 'lib[a-z]+[.]so[.][0-9]' bin share/xperf", { cwd = folder .. "/root/usr" })
    for library in named.stdout:gmatch("(lib%l+)%.") do
      assert(related:find(" " .. library) or library == "libm" or library == "libz", library)
    end
    for _, file in ipairs({ "man/man1/xperf.1", "bash-completion/completions/xperf", "zsh/vendor-completions/_xperf",
      "fish/vendor_completions.d/xperf.fish" }) do
      assert(system.status(folder .. "/root/usr/share/" .. file), file)
    end
    does_the_three_jobs(folder .. "/root/usr")
  end)
end)
