---A bar on the terminal, once reading has taken a second.
local ansi = require("xperf.ansi")
local system = require("xperf.core.system")

local QUIET_NS, REDRAW_NS, WIDTH = 1e9, 1e8, 30

local progress = {}

---@class xperf.Progress
---@field update fun() Cheap enough to call for each batch.
---@field finish fun() Wipes the bar.

local function nothing() end

---@param sessions xperf.Session[]
---@return string
local function line_for(sessions)
  local done, size, size_is_known = 0, 0, true
  for _, session in ipairs(sessions) do
    local status = system.status(session.name)
    size_is_known = size_is_known and status ~= nil and status.regular
    done, size = done + session:bytes_read(), size + (status and status.size or 0)
  end
  if not size_is_known then return "Reading: " .. require("xperf.units").size(done) end
  local share = math.min(done / math.max(size, 1), 1)
  local filled = math.floor(share * WIDTH)
  return ("Reading [%s%s] %d%%"):format(("#"):rep(filled), ("."):rep(WIDTH - filled), share * 100)
end

---@type xperf.Progress
local NONE = { update = nothing, finish = nothing }

---@param sessions xperf.Session[]
---@return xperf.Progress
function progress.new(sessions)
  local columns = system.terminal_size(2)
  if not columns or os.getenv("TERM") == "dumb" then return NONE end
  local due, shown = system.now() + QUIET_NS, false
  return {
    update = function()
      if system.now() < due then return end
      due, shown = system.now() + REDRAW_NS, true
      -- The cursor goes back, so that a message overwrites the bar.
      io.stderr:write(ansi.WIPE_LINE, line_for(sessions):sub(1, columns - 1), "\r")
    end,
    finish = function()
      if shown then io.stderr:write(ansi.WIPE_LINE) end
    end,
  }
end

---For a command that prints as it reads. Unless that goes to a file, it may end up on the same terminal.
---@param session xperf.Session
---@return xperf.Progress
function progress.beside_output(session)
  local output = system.status("/proc/self/fd/1")
  return output and output.regular and not session.recording.piped and progress.new({ session }) or NONE
end

return progress
