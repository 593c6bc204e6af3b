---The names of recordings that bear the time, as those of --switch-output do: perf.data.2027010416490012.
local clock_time = require("xperf.core.recorder").clock_time
local system = require("xperf.core.system")

local series = {}

local CLOCK_REALTIME = 0
local last_stamp = 0

---perf's name for such a file: the time, to a hundredth of a second. Each call gives a later one.
---@param path string
---@return string
function series.next_name(path)
  last_stamp = math.max(last_stamp + 1, tonumber(clock_time(CLOCK_REALTIME) / 10000000) --[[@as number]])
  return ("%s.%s%02d"):format(path, os.date("%Y%m%d%H%M%S", math.floor(last_stamp / 100)), last_stamp % 100)
end

---Where such a file lies while it is written. Another run in the same folder may be using the plain name.
---@param path string
---@return string
function series.unfinished_name(path)
  return ("%s-%s.unfinished"):format(path, system.own_pid() or "")
end

---xperf states its command line before the records, whose offset is in bytes 40 to 47 of the header.
---@param path string
---@return boolean
local function was_switched(path)
  local file = io.open(path, "rb")
  if not file then return false end
  local header, records_at = file:read(48) or "", 0
  for at = #header, 41, -1 do records_at = records_at * 256 + header:byte(at) end
  local start = header:find("^PERFILE2") and file:read(math.min(records_at, 2 ^ 24)) or ""
  file:close()
  return start:find("\0--switch-o", 1, true) ~= nil
end

---What earlier runs of this user left of the series. Files that only look alike, such as those that
---`--timestamp-filename` made, are not part of it.
---@param path string
---@return string[] names Oldest first.
function series.earlier_files(path)
  local folder, base = path:match("^(.-)([^/]*)$")
  local names = {}
  for _, name in ipairs(system.list_folder(folder .. ".")) do
    local status = name:match("^(.*)%." .. ("%d"):rep(16) .. "$") == base and system.status(folder .. name)
    if status and status.regular and status.owner == system.user_id() and was_switched(folder .. name) then
      table.insert(names, folder .. name)
    end
  end
  return names
end

return series
