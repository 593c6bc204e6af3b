local fail = require("xperf.fail")
local guard = require("xperf.module.guard")
local source = require("xperf.module.source")

---@type xperf.Command
return {
  about = 'Run a Lua program that can require("xperf")',
  usage = { "FILE [ARGS...]" },
  options = {},
  runs_command = true,
  examples = { "xperf lua hottest.lua perf.data" },
  run = function(_, words)
    local path = table.remove(words, 1) or fail("name the Lua file to run")
    words[0] = path
    _G.arg = words
    require("xperf.core.exact_format")
    guard.located((source.compile(path)))(unpack(words))
    return 0
  end,
}
