---What a recording says of how it was made: the command, and the time of day.
local clocks = require("xperf.core.clocks")
local cursor = require("xperf.core.cursor")
local numbers = require("xperf.core.numbers")
local system = require("xperf.core.system")

local measured = {}

---@param words string[]
---@return string # As one would type them.
function measured.command_line(words)
  local quoted = {}
  for i, word in ipairs(words) do
    quoted[i] = word:find("^[%w_@%%+=:,./-]+$") and word or "'" .. word:gsub("'", "'\\''") .. "'"
  end
  return table.concat(quoted, " ")
end

---The command that was recorded. Where no `--` sets that apart, it is the recorder's whole command line.
---@param session xperf.Session
---@return string?
function measured.command(session)
  local from = cursor.over(session.recording.features[numbers.FEATURE.cmdline], session.recording.swapped)
  local words = from:list(from:u32(), from.string)
  words[1] = words[1] and words[1]:match("[^/]*$")
  for i, word in ipairs(words) do
    if word == "--" and words[i + 1] then return measured.command_line(table.move(words, i + 1, #words, 1, {})) end
  end
  return words[1] and measured.command_line(words)
end

---Without a wall clock, a recording is taken to have ended when its file was last written.
---@param session xperf.Session One that has been read.
---@return number nanoseconds When it began, since 1970.
function measured.start(session)
  local totals, wall, recorded = session:totals(), clocks(session)
  if wall then return math.max(tonumber(wall) + (totals.start_time - tonumber(recorded)), 0) end
  local status = system.status(session.name)
  local duration = math.max(totals.last_time - totals.start_time, 0)
  return math.max((status and status.modified or os.time()) * 1e9 - duration, 0)
end

return measured
