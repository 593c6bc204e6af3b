local support = require("support")

describe("precompiled modules", function()
  it("give way to a changed source, wherever the installation is", function()
    local prefix, home = support.folder(), require("xperf.host").home
    local share = prefix .. "/share/xperf"
    support.must({ "mkdir", "-p", share, prefix .. "/bin" })
    support.must({ "cp", "-rL", home .. "/lua", home .. "/bytecode", share })
    support.must({ "cp", support.program, prefix .. "/bin/xperf" })
    local probe = support.file("probe.lua", 'local fail = require("xperf.fail")\n'
      .. 'print(debug.getinfo(fail, "S").source, package.loaders[2]("xperf.fail") ~= nil, package.changed)')
    local function run() return support.must({ prefix .. "/bin/xperf", "lua", probe }).stdout end
    local path = require("xperf.core.system").real_path(share .. "/lua/xperf/fail.lua")
    assert.equal("=xperf/fail.lua\ttrue\tnil\n", run())
    support.write(path, "package.changed = 1\n" .. support.read(path))
    assert.equal("@" .. path .. "\tfalse\t1\n", run())
  end)
end)
