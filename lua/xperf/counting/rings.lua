---Rings for counters to write to. Each belongs to an idle counter on xperf itself, so it outlives measured threads.
local counter = require("xperf.core.counter")
local open = require("xperf.event.open")
local ring = require("xperf.core.ring")

---@class xperf.Rings
---@field [integer] xperf.Ring
---@field fds integer[]
---@field package idle xperf.Event
local Rings = {}
Rings.__index = Rings

local rings = {}

local CLOCK_MONOTONIC, SMALLEST_PAGE, MOST_PAGES = 1, 4096, 16384

---@param attr xperf.Attr
---@return xperf.Attr attr With the clock that every counter on these rings has to use.
function rings.timed(attr)
  attr.use_clockid, attr.clockid = true, CLOCK_MONOTONIC
  return attr
end

---@return xperf.Rings
function rings.new()
  local idle = require("xperf.event").parse("dummy:u")[1]
  idle.name = "a buffer"
  return setmetatable({ fds = {}, idle = idle }, Rings)
end

---@param cpu integer
---@param pages integer A power of two; fewer are taken if that much memory cannot be locked.
---@param prompt? boolean Wake the reader for each record.
---@return xperf.Ring
function Rings:add(cpu, pages, prompt)
  local attr = { disabled = true, watermark = true, wakeup_watermark = prompt and 1 or pages * SMALLEST_PAGE / 8 }
  local fd, failure = open.counter(self.idle, { pid = 0, cpu = cpu }, rings.timed(attr))
  if not fd then error(assert(failure).message, 0) end
  local ok, mapped = pcall(ring.map, fd, pages)
  if not ok then
    counter.close(fd)
    if pages == 1 then error((tostring(mapped):gsub("lower %-m", "count fewer events")), 0) end
    return self:add(cpu, pages / 2, prompt)
  end
  self[#self + 1], self.fds[#self.fds + 1] = mapped, fd
  return mapped
end

---@return number pages What the kernel grants each user, and what `ulimit -l` adds.
local function lockable_pages()
  local system = require("xperf.core.system")
  if system.user_id() == 0 then return MOST_PAGES end
  local granted = (require("xperf.event.sysfs").kernel_setting("perf_event_mlock_kb") or 0) * 1024
  local limit = tonumber((system.read_file("/proc/self/limits") or ""):match("Max locked memory%s+(%d+)")) or math.huge
  local bytes = granted * #require("xperf.event.cpus").online() + limit
  return math.min(bytes / require("xperf.core.recorder").page_size, MOST_PAGES)
end

---@param count integer Of rings.
---@param most integer Pages for each.
---@return integer pages For each, so that together they fit in what may be locked.
function rings.share(count, most)
  local budget = lockable_pages()
  while most > 1 and (most + 1) * count > budget do most = most / 2 end
  return most
end

function Rings:close()
  for _, mapped in ipairs(self) do
    mapped:unmap()
    counter.close(mapped.fd)
  end
end

return rings
