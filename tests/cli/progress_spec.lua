local reports = require("support.reports")
local scripts = require("support.scripts")
local support = require("support")
local viewers = require("support.viewers")

describe("the progress bar", function()
  local samples = {}
  for i = 1, 1000 do samples[i] = { "main" } end
  local path, program = reports.of_stacks(samples)[3], support.quote(support.program)
  local STALL = 'if not stalled then stalled = os.execute("sleep 1.05") end'
  local key = support.file("slow.lua",
    ('local stalled return require("xperf").sort_key { from = "sample", value = function() %s end }'):format(STALL))
  local script = scripts.file(('local stalled script:on("*", function() %s end)'):format(STALL))

  it("appears on a terminal after a second, and is wiped", function()
    local commands = {
      ("report -s %s -i %s -o /dev/null"):format(key, path), ("diff -q -s %s %s %s >/dev/null"):format(key, path, path),
      ("script -s %s -i %s >%s"):format(script, path, support.path("printed")),
    }
    for i, command in ipairs(commands) do commands[i] = program .. " " .. command end
    for _, shown in ipairs(viewers.on_terminals(commands)) do
      assert.matches("Reading %[[#.]+%] %d+%%\r\r\27%[K", shown)
      assert.not_matches("Reading", shown:match(".*\27%[K(.*)"))
    end
  end)

  it("stays out of a redirected stderr, and of a script's output on the terminal", function()
    local log = support.path("log")
    local shown = table.concat(viewers.on_terminals({
      ("%s report --stdio -s %s -i %s 2>%s"):format(program, key, path, log),
      ("%s script -s %s -i %s"):format(program, script, path),
    }))
    assert.matches("100.00%%", shown)
    assert.not_matches("Reading", shown .. support.read(log))
  end)
end)
