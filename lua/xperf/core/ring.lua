---A counter's ring buffer, for code in this folder that reads records itself.
local engine = require("xperf.core.engine")
local ffi = require("ffi")
local C = engine.C

---@class xperf.Ring
---@field fd integer Readable when the ring has filled to its watermark.
---@field handle any The `xp_ring`.
local Ring = {}
Ring.__index = Ring

local ring = {}

---@param fd integer A counter, which stays the caller's.
---@param pages integer A power of two.
---@return xperf.Ring
function ring.map(fd, pages)
  local handle = ffi.gc(engine.new("xp_ring"), C.xp_ring_unmap)
  engine.check(C.xp_ring_map(handle, fd, pages, false))
  return setmetatable({ fd = fd, handle = handle }, Ring)
end

---@return any record A pointer to its header, valid until the next call; nil if the ring is empty.
function Ring:next()
  local record = C.xp_ring_next(self.handle)
  return record ~= nil and record or nil
end

function Ring:unmap()
  C.xp_ring_unmap(self.handle)
end

return ring
