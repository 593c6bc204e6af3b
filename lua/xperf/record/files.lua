---The files of a recording: one, or with --switch-output a series.
local core = require("xperf.core.recorder")
local fail = require("xperf.fail")
local system = require("xperf.core.system")
local units = require("xperf.units")
local writers = require("xperf.core.writer")

---@class xperf.RecordedFiles
---@field path string
---@field switches? {bytes: number?, nanoseconds: number?} What starts a new file, besides SIGUSR2.
---@field names string[] Of the finished files that are kept.
---@field pruned? boolean Older ones were deleted.
---@field bytes number In all that were written.
---@field package most? integer
---@field package largest? number Bytes, in all files.
---@field package stamped boolean
---@field package since number
---@field package stamp number
local Files = {}
Files.__index = Files

local files = {}

local SIZE_POLL_NS = 5e7
local SECONDS = { s = 1, m = 60, h = 3600, d = 86400 }

---@param text string As in perf, "10m" is a time and "10M" a size.
---@return {bytes: number?, nanoseconds: number?}
local function parse_switch(text)
  if text:lower() == "signal" then return {} end
  local count, unit = text:match("^([%d.]+)([smhd])$")
  local time = tonumber(count or "") and count * SECONDS[unit] * 1e9 or text:find("ms$") and units.parse_duration(text)
  local size = not time and text:find("%a$") and units.parse_size(text)
  if (time or size or 0) <= 0 then
    fail("--switch-output needs 'signal', a size such as 100M or a time such as 30s, not '%s'", text)
  end
  return { nanoseconds = time or nil, bytes = size or nil }
end

---@param options table<string, any>
---@return xperf.RecordedFiles
---@return xperf.Writer first
function files.open(options)
  if options.switch_max_files and not options.switch_output then fail("--switch-max-files needs --switch-output") end
  local self = setmetatable({
    path = options.output, switches = options.switch_output and parse_switch(options.switch_output),
    most = options.switch_max_files, names = {}, bytes = 0, since = system.now(), stamp = 0,
    largest = options.max_size ~= 0 and options.max_size or nil,
    stamped = options.timestamp_filename or options.switch_output ~= nil,
  }, Files)
  local writer = writers.open(self.path)
  if writer.pipe and self.stamped then
    fail("--%s needs a file to write to; name one with -o", self.switches and "switch-output" or "timestamp-filename")
  end
  return self, writer
end

---@param writer xperf.Writer
---@return number? nanoseconds Until it may be time for the next file: 0 or less if it is now.
function Files:due_in(writer)
  local switches = self.switches or {}
  if switches.bytes then return writer:size() >= switches.bytes and 0 or SIZE_POLL_NS end
  return switches.nanoseconds and self.since + switches.nanoseconds - system.now()
end

---@param writer xperf.Writer
---@return number? nanoseconds Until the recording may have reached its size limit: 0 if it has.
function Files:full_in(writer)
  return self.largest and (self.bytes + writer:size() >= self.largest and 0 or SIZE_POLL_NS)
end

---perf's name for a file of a series: the time, to a hundredth of a second.
---@private
---@return string
function Files:next_name()
  self.stamp = math.max(self.stamp + 1, tonumber(core.clock_time(0) / 10000000) --[[@as number]])
  return ("%s.%s%02d"):format(self.path, os.date("%Y%m%d%H%M%S", math.floor(self.stamp / 100)), self.stamp % 100)
end

---@param writer xperf.Writer
---@param recording xperf.Recording
function Files:finish(writer, recording)
  if not writer.pipe then writer:finish() end
  local unstored = writer:store_symbols()
  if writer.pipe then writer:finish() end
  if unstored then recording:note("symbols", "names could not be stored, so keep the binaries: " .. unstored) end
  self.bytes = self.bytes + writer:size()
  writer:close()
  local name = self.stamped and self:next_name() or writer.name
  local renamed, problem = true, nil
  if self.stamped then renamed, problem = os.rename(assert(system.real_path(self.path) or self.path), name) end
  if not renamed then fail("cannot rename the recording: %s", problem) end
  table.insert(self.names, name)
  if (self.most or 0) > 0 and #self.names > self.most then
    os.remove(table.remove(self.names, 1))
    self.pruned = true
  end
end

---Has a stopped recording go on in a new file.
---@param recording xperf.Recording
function Files:switch(recording)
  local full, fresh = recording.writer, writers.open(self.path)
  recording:describe(fresh)
  recording.recorder:start(fresh)
  self.since = system.now()
  self:finish(full, recording)
  fresh:publish()
end

return files
