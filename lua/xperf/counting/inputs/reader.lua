---Follows one number through a run: an input's, for one thread, process, CPU or cgroup, or for the whole target.
---
---A counter stands for its growth while counting is on. Whatever casts doubt on that growth takes the value from the
---interval or the run in which it happened, and leaves a reason.
local input_text = require("xperf.metric.input_text")
local system = require("xperf.core.system")

---What one look at a source gave.
---@class xperf.InputLook
---@field value? number
---@field problem? string A whole sentence.
---@field absent? boolean There is no such file or line yet, or any more.
---@field unit? string

---@class xperf.InputReader
---@field input xperf.Input
---@field cgroup? string
---@field where? xperf.Where The place that it belongs to, if it belongs to one.
---@field look fun(): xperf.InputLook
---@field name string Of its source, for messages.
---@field starts_at_zero? boolean If it is absent at first.
---@field in_proc? boolean It goes away with its task.
---@field ended? boolean Its task has.
---@field outlived? boolean Other tasks have had values since then.
---@field last? number
---@field problem? string Why the latest look gave no value.
---@field seen? boolean It has had a value.
---@field package unit? string
---@field package grown number
---@field package taken number How much of that earlier intervals have.
---@field package run_problem? string
---@field package interval_problem? string
local Reader = {}
Reader.__index = Reader

local input_reader = {}

local LARGEST_FILE = 16 * 2 ^ 20

---@param fields table Those of a reader, up to `in_proc`.
---@return xperf.InputReader
function input_reader.new(fields)
  fields.grown, fields.taken = 0, 0
  return setmetatable(fields, Reader)
end

---@param path string
---@param source xperf.InputSource
---@param held? file* The same file, opened while that was still allowed.
---@return xperf.InputLook
function input_reader.look_at_file(path, source, held)
  local status = system.status(path)
  if not status then return { problem = path .. " does not exist", absent = true } end
  if not status.regular or status.size > LARGEST_FILE then
    return { problem = path .. (status.regular and " is larger than 16 MiB" or " is not a regular file") }
  end
  local text, cause = system.read_file(path)
  text = text or held and held:seek("set") and held:read("*a") or nil
  if not text then return { problem = ("cannot read %s: %s"):format(path, cause) } end
  local value, reason, unit = input_text.in_file(text, source)
  return { value = value and value * source.scale, problem = reason and path .. " " .. reason, unit = unit }
end

---@param source xperf.InputSource
---@param scope table
---@return xperf.InputLook
function input_reader.look_at_function(source, scope)
  local ok, value, reason = pcall(source.read, scope)
  if not ok then return { problem = tostring(value) } end
  if value == nil then return { problem = tostring(reason or "its function gave no value"), absent = true } end
  if type(value) ~= "number" or value - value ~= 0 then
    return { problem = ("its function must return a finite number, not '%s'"):format(tostring(value)) }
  end
  return { value = value * source.scale }
end

---Whether a look may have caught a file while it was being written, so that another is worth waiting for.
---@param look xperf.InputLook
---@return boolean
function Reader:doubts(look)
  if self.problem and self.seen or self.in_proc or self.ended or not self.input.sources[1].file then return false end
  if look.value then return self.input.kind == "counter" and look.value < (self.last or look.value) end
  return self.seen or not look.absent and self.problem ~= look.problem
end

---@package
---@param problem string
function Reader:spoil(problem)
  self.run_problem, self.interval_problem = self.run_problem or problem, problem
end

---@param look xperf.InputLook
---@param counting boolean Whether counting has been on since the last look.
function Reader:accept(look, counting)
  local value = look.value
  self.problem = look.problem
  if not value then
    if self.starts_at_zero and not self.seen and (look.absent or look.problem:find(" is empty$")) then self.last = 0 end
    return
  end
  if self.input.kind == "counter" then
    if self.seen and look.unit ~= self.unit then
      self:spoil(("%s changed its unit from %s to %s"):format(self.name, self.unit or "none", look.unit or "none"))
    elseif not self.last then
      if counting then self:spoil(self.name .. " had no value when counting began") end
    elseif value < self.last then
      self:spoil(("%s shrank from %.15g to %.15g; a level needs 'kind: gauge', and a count that starts anew in each "
        .. "run needs 'from_zero: true'"):format(self.name, self.last, value))
    elseif counting then
      self.grown = self.grown + value - self.last
    end
  end
  self.last, self.unit, self.seen = value, look.unit, true
end

---@return boolean # Whether a counter has grown or shrunk.
function Reader:has_changed()
  return self.grown > 0 or self.run_problem ~= nil
end

---@param whole boolean Otherwise, since the last interval.
---@return xperf.InputReading
function Reader:take(whole)
  local reading = { identity = self.input.identity, cgroup = self.cgroup, where = self.where, reason = self.problem }
  if self.input.kind == "gauge" then
    -- A task's level stays what it last was, but it is no part of the total once the task has gone.
    if self.seen and (self.ended or self.in_proc) then reading.reason = nil end
    reading.value, reading.in_total = self.last, self.seen and not self.outlived
  else
    reading.reason = reading.reason or whole and self.run_problem or not whole and self.interval_problem or nil
    reading.value, reading.in_total = self.grown - (whole and 0 or self.taken), self.seen or self.in_proc
  end
  if reading.reason then reading.value = nil end
  if not whole then
    local has_gap = self.problem and self.seen
    self.taken = self.grown
    self.interval_problem = has_gap and self.name .. " had no value as the interval began" or nil
  end
  return reading
end

return input_reader
