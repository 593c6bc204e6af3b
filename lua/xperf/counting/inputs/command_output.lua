---Passes a command's output on, and watches it for the numbers that inputs name.
local descriptor = require("xperf.core.descriptor")
local input_text = require("xperf.metric.input_text")
local maps = require("xperf.maps")

---@class xperf.OutputPipe
---@field fd? integer Nothing once it has ended.
---@field far_end? integer The command's, until it has it.
---@field destination integer
---@field partial string What has come since the last line end.

---@class xperf.CommandOutput
---@field streams table For the command.
---@field fds integer[]
---@field package pipes xperf.OutputPipe[]
---@field package watches table<xperf.InputSource, {match: function, hint: string, look: xperf.InputLook}>
local Output = {}
Output.__index = Output

local command_output = {}

local LONGEST_LINE, MOST_READS = 65536, 64

---@param sources xperf.InputSource[]
---@param given table Where the command's streams would otherwise go.
---@return xperf.CommandOutput
function command_output.new(sources, given)
  local self = setmetatable({ streams = maps.copy(given), fds = {}, pipes = {}, watches = {} }, Output)
  for usual, name in ipairs({ "stdout", "stderr" }) do
    local fd, far_end = descriptor.pipe()
    self.pipes[usual] = { fd = fd, far_end = far_end, destination = given[name] or usual, partial = "" }
    self.streams[name], self.fds[usual] = far_end, fd
  end
  for _, source in ipairs(sources) do
    self.watches[source] = {
      match = input_text.in_line(source.output), hint = source.output:gsub("{n}", " "):match("%S+") or "",
      look = { problem = ("the command has printed no line with '%s'"):format(source.output), absent = true },
    }
  end
  return self
end

---Closes the ends that the command now has.
function Output:hand_over()
  for _, pipe in ipairs(self.pipes) do
    if pipe.far_end then descriptor.close(pipe.far_end) end
    pipe.far_end = nil
  end
end

---@param watch table
---@param source xperf.InputSource
---@param line string
local function take_line(watch, source, line)
  local value, reason = watch.match(line)
  local earlier = watch.look
  if not value and not reason or source.lines == "first" and not earlier.absent then return end
  if reason then
    watch.look = { problem = "the command's output " .. reason }
  elseif source.lines ~= "sum" or earlier.absent then
    watch.look = { value = value * source.scale }
  elseif earlier.value then
    watch.look = { value = earlier.value + value * source.scale }
  end
end

---@package
---@param text string Whole lines.
function Output:scan(text)
  for source, watch in pairs(self.watches) do
    if text:find(watch.hint, 1, true) then
      for line in text:gmatch("[^\r\n]+") do
        if line:find(watch.hint, 1, true) then take_line(watch, source, line) end
      end
    end
  end
end

---@package
---@param pipe xperf.OutputPipe
function Output:close_pipe(pipe)
  self:scan(pipe.partial)
  descriptor.close(pipe.fd)
  table.remove(self.fds, self.fds[1] == pipe.fd and 1 or 2)
  pipe.fd = nil
end

---Takes what has been printed. If it cannot be passed on, the command finds its output closed, as it would alone.
function Output:serve()
  for _, pipe in ipairs(self.pipes) do
    for _ = 1, MOST_READS do
      if not (pipe.fd and descriptor.wait({ pipe.fd }, 0)) then break end
      local bytes = descriptor.read(pipe.fd)
      local text = pipe.partial .. (bytes or "")
      local whole_lines = text:match("^.*[\r\n]") or ""
      pipe.partial = text:sub(math.max(#whole_lines + 1, #text - LONGEST_LINE))
      self:scan(whole_lines)
      if not bytes or descriptor.write(pipe.destination, bytes) then self:close_pipe(pipe) end
    end
  end
end

---@param source xperf.InputSource
---@return xperf.InputLook
function Output:look(source)
  return self.watches[source].look
end

---Once the command has ended. Any process that it leaves behind can go on printing, through `cat`.
function Output:finish()
  self:serve()
  for _, pipe in ipairs(self.pipes) do
    if pipe.fd then
      require("xperf.core.workload").fork({ "cat" }, { stdin = pipe.fd, stdout = pipe.destination }):release()
      self:close_pipe(pipe)
    end
  end
end

function Output:close()
  self:hand_over()
  for _, pipe in ipairs(self.pipes) do
    if pipe.fd then self:close_pipe(pipe) end
  end
end

return command_output
