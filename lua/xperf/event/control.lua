---Commands from another program, such as "enable" and "disable", through `--control`.
local descriptor = require("xperf.core.descriptor")
local fail = require("xperf.fail")
local system = require("xperf.core.system")

---@class xperf.Control
---@field fd? integer Readable when there are commands; nothing once the sender has gone.
---@field package acknowledgements? integer
local Control = {}
Control.__index = Control

local control = {}

---@type xperf.Option
control.option = { name = "control", value = "fifo:CTL[,ACK]|fd:CTL[,ACK]",
  about = "Take commands such as enable and disable from a FIFO or descriptor" }

---@param kind string
---@param word string
---@return integer
local function open_end(kind, word)
  if kind == "fd" then
    local fd = word:find("^%d%d?%d?%d?%d?%d?$") and tonumber(word) --[[@as integer]]
    return fd and descriptor.is_open(fd) and fd or fail("--control: %s is not an open descriptor", word)
  end
  local status = system.status(word)
  if not status or status.regular or status.directory then
    fail("--control: %s is not a FIFO; make one with mkfifo", word)
  end
  -- Open for writing too, a FIFO neither blocks here nor ends when a sender closes it.
  local fd, problem = descriptor.open(word, true)
  return fd or fail("--control: cannot open %s: %s", word, problem)
end

---@param text? string The option's value.
---@return xperf.Control?
function control.open(text)
  if not text then return nil end
  local kind, commands, acknowledgements = text:match("^(%a+):([^,]+),?(.*)$")
  if kind ~= "fifo" and kind ~= "fd" then fail("--control needs fifo:CTL[,ACK] or fd:CTL[,ACK], not '%s'", text) end
  return setmetatable({
    fd = open_end(kind, commands),
    acknowledgements = acknowledgements ~= "" and open_end(kind, acknowledgements) or nil,
  }, Control)
end

---Runs and acknowledges the commands that have arrived. It does not wait, and "ping" needs no handler.
---@param handlers table<string, fun()>
function Control:serve(handlers)
  if not self.fd or not descriptor.wait({ self.fd }, 0) then return end
  local bytes = descriptor.read(self.fd)
  if not bytes then self.fd = nil end
  for command in (bytes or ""):gmatch("[^%z%s][^%z\r\n]*") do
    local handler = handlers[command:lower():match("^(.-)%s*$")]
    if handler then
      handler()
    elseif not command:find("^ping") then
      local message = require("xperf.suggest").unknown("control command", command, handlers)
      io.stderr:write("xperf: ", require("xperf.core.text").inert(message), "\n")
    end
    if self.acknowledgements then descriptor.write(self.acknowledgements, "ack\n\0") end
  end
end

return control
