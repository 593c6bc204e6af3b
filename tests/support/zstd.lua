-- The pieces of a zstd stream, as RFC 8878 lays them out.
local encoder = require("support.perfdata.encoder")

local zstd = {}

zstd.start = "\40\181\47\253\0\56" -- a frame of unknown size, with a window of 128 KiB

local function block(kind, size, bytes)
  return encoder.new():u32(size * 8 + kind * 2):take():sub(1, 3) .. bytes
end

function zstd.plain(bytes) return block(0, #bytes, bytes) end
function zstd.repeated(byte, count) return block(1, count, byte) end

-- Hands whole records to xperf's own writer as the recorder does, which is where they get compressed.
function zstd.write(writer, records)
  local engine = require("xperf.core.engine")
  engine.check(engine.C.xp_writer_put_bulk(writer.handle, records, #records))
end

return zstd
