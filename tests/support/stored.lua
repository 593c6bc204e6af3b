-- A recording of one sample in /gone/app, and stored symbols for it, written from docs/stored-symbols.md.
local encoder = require("support.perfdata.encoder")

local stored = {}

local function pack() return encoder.new() end
local function chunk(tag, body) return pack():u32(tag):u32(#body):take() .. body end
local function value(kind, base, offset) return string.char(kind, base) .. pack():u32(offset % 2 ^ 32):take() end

stored.chunks = table.concat({
  chunk(1, pack():u32(1):u64(0):u64(0):take() .. "\2\171\205/gone/app\0"),
  chunk(2, "\0_ZN3net4sendEi\0main\0/src/net.c\0inner\0"),
  chunk(99, "from a later release"),
  chunk(4, pack():u64(0):u64(0x400000):u64(0x1000):take()),
  chunk(5, pack():u64(0x100):u64(0x20):u32(1):u32(0):u64(0x200):u64(0x20):u32(16):u32(0):take()),
  chunk(6, pack():u64(0x110):take() .. "\2" .. pack():u32(32):u32(21):u32(7):u32(1):u32(21):u32(40):take()),
  chunk(7, "\0" .. value(2, 7, 16) .. "\0\0\0\0" .. value(1, 255, -8) .. "\0"
    .. "\1" .. value(0, 0, 0) .. "\0\0\0\0" .. value(0, 0, 0) .. "\0"),
  chunk(8, pack():u64(0x110):u32(0):u64(0xff):u32(1):take()),
})

stored.recording = {
  events = { { sample = "ip tid time regs stack", regs_mask = 0x180 } }, features = { arch = "x86_64" },
  { "mmap2", start = 0x10000, size = 0x1000, path = "/gone/app", build_id = "abcd" },
  { "sample", ip = 0x10110, regs = { 0x7000, 0x10110 }, stack = pack():u64(0):u64(0x10210):take() },
}

-- What follows a recording that carries these chunks: a zstd frame of one uncompressed block, and the footer.
function stored.section(chunks)
  local frame = "\40\181\47\253\160" .. pack():u32(#chunks):u32(#chunks * 8 + 1):take():sub(1, 7) .. chunks
  return frame .. pack():u64(#frame):u32(1):u32(0):take() .. "XPERFSYM"
end

return stored
