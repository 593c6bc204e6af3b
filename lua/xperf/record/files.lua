---The files of a recording: one, or with --switch-output a series.
local fail = require("xperf.fail")
local recorder_notes = require("xperf.samples.recorder_notes")
local series = require("xperf.record.series")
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
---@field package earlier string[] What earlier runs left of the series, if that has a limit.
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
  if options.switch_max_files == 0 then options.switch_max_files = nil end
  local self = setmetatable({
    path = options.output, switches = options.switch_output and parse_switch(options.switch_output),
    most = options.switch_max_files, names = {}, bytes = 0, since = system.now(),
    earlier = options.switch_max_files and series.earlier_files(options.output) or {},
    largest = options.max_size ~= 0 and options.max_size or nil,
    stamped = options.timestamp_filename or options.switch_output ~= nil,
  }, Files)
  if options.overwrite and self.switches and self.switches.bytes then
    fail("--overwrite writes nothing between snapshots, so a file never reaches a size; switch by time or by signal")
  end
  if self.stamped and (self.path == "-" or (system.file_type(self.path) or "file") ~= "file") then
    fail("--%s needs a file to write to; name one with -o", self.switches and "switch-output" or "timestamp-filename")
  end
  return self, self:open_writer()
end

---@package
---@return xperf.Writer
function Files:open_writer()
  return writers.open(self.stamped and series.unfinished_name(self.path) or self.path)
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

---@private
---@param writer xperf.Writer
---@return string name
function Files:add_time_to_name(writer)
  local name
  repeat name = series.next_name(self.path) until writer:move(name)
  return name
end

---Another run may have taken the name, or the workload may have cleaned its folder.
---@private
---@param writer xperf.Writer
---@param recording xperf.Recording
---@return string name Where the finished file now is.
function Files:settle_name(writer, recording)
  if self.stamped then return self:add_time_to_name(writer) end
  if writer.pipe or writer:is_at(self.path) then return writer.name end
  local name = writer:is_at(self.path .. ".old") and self.path .. ".old" or self:add_time_to_name(writer)
  recording:note("moved", ("%s was moved, replaced or deleted while it was written, so this recording is %s; give each "
    .. "run a name of its own with -o"):format(self.path, name))
  return name
end

---@private
function Files:delete_oldest()
  while self.most and #self.earlier + #self.names > self.most do
    self.pruned = self.pruned or not self.earlier[1]
    os.remove(table.remove(self.earlier[1] and self.earlier or self.names, 1))
  end
end

---@param writer xperf.Writer
---@param recording xperf.Recording
function Files:finish(writer, recording)
  local notes = recorder_notes.encode(recording.notes)
  if notes then writer:feature(recorder_notes.FEATURE, notes) end
  local unstored = writer:finish(self.switches ~= nil)
  if unstored then recording:note("symbols", "names could not be stored, so keep the binaries: " .. unstored) end
  self.bytes = self.bytes + writer:size()
  table.insert(self.names, self:settle_name(writer, recording))
  writer:close()
  self:delete_oldest()
end

---Has a stopped recording go on in a new file.
---@param recording xperf.Recording
function Files:switch(recording)
  local full, fresh = recording.writer, self:open_writer()
  recording:describe(fresh)
  recording.recorder:start(fresh)
  self.since = system.now()
  self:finish(full, recording)
  fresh:publish()
end

return files
