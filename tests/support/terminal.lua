-- A shell in a tmux server of the test's own.
local descriptor = require("xperf.core.descriptor")
local support = require("support")
local system = require("xperf.core.system")

local Terminal = {}
Terminal.__index = Terminal

local PATIENCE_NS = 30e9

function Terminal:tmux(...)
  local words = { "tmux", "-u", "-f", "/dev/null", "-S", self.socket, ... }
  for i, word in ipairs(words) do words[i] = support.quote(word) end
  local pipe = assert(io.popen(table.concat(words, " ") .. " 2>&1"))
  local output = pipe:read("*a")
  pipe:close()
  return output
end

function Terminal:screen(with_styles)
  return self:tmux("capture-pane", with_styles and "-pe" or "-p")
end

-- Waits until the screen matches a pattern, or with `absent` until it does not, and returns it.
function Terminal:expect(pattern, absent)
  local deadline = system.now() + PATIENCE_NS
  while true do
    local screen = self:screen()
    if (screen:find(pattern) == nil) == (absent or false) then return screen end
    assert(system.now() < deadline, ("waited for '%s' to %s:\n%s"):format(pattern, absent and "go" or "show", screen))
    descriptor.wait({}, 1e7)
  end
end

-- By tmux's names; any other word is typed as it is.
function Terminal:press(...)
  self:tmux("send-keys", ...)
  return self
end

-- Runs a shell command, in which `xperf` is the program under test, and then shows "status N".
function Terminal:run(command)
  return self:press("clear; " .. command .. "; echo status $?", "Enter")
end

-- Waits for the command to end, and checks that the screen, the cursor and the line settings are back.
function Terminal:ended()
  local status = tonumber(self:expect("status %d+"):match("status (%d+)"))
  assert(self:tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n", "the screen was not restored")
  self:press('[ "$(stty -g)" = "$before" ]; echo changed $?', "Enter")
  assert(self:expect("changed %d"):find("changed 0"), "the line settings were not restored")
  return status
end

-- A hangup during LeakSanitizer's check at exit makes the program spin for ever, so what still runs is killed first.
function Terminal:close()
  local shell = self:tmux("display", "-p", "#{pane_pid}"):match("^%d+")
  if shell then support.run(("kill -KILL $(cat /proc/%s/task/%s/children)"):format(shell, shell)) end
  self:tmux("kill-server")
end

return function(columns, lines)
  support.need_program("tmux")
  local folder = support.folder()
  local self = setmetatable({ socket = folder .. "/tmux" }, Terminal)
  support.must({ "ln", "-s", support.program, folder .. "/xperf" })
  -- dash has no line editor, which would hide what a program left behind.
  self:tmux("new-session", "-d", "-x", columns or 80, "-y", lines or 24, "-c", folder,
    ("ulimit -c 0; exec env -u NO_COLOR -u ENV PS1='ready> ' PATH=%s:\"$PATH\" before=$(stty -g) dash -i")
      :format(support.quote(folder)))
  self:expect("ready>")
  return self
end
