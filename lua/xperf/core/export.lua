---Weighed stacks on their way to a viewer. Add everything, finish, then write. Tracks count from 1.
local engine = require("xperf.core.engine")
local ffi = require("ffi")
local C = engine.C

local export = {}

---@alias xperf.FrameKind "label"|"user"|"kernel"|"jit"|"inlined"

---In the order of their numbers in the JSON formats.
---@type xperf.FrameKind[]
export.kinds = { "label", "user", "kernel", "jit", "inlined" }

local KINDS = {}
for _, kind in ipairs(export.kinds) do KINDS[kind] = C["XP_FRAME_" .. kind:upper()] end

---@class xperf.Export
---@field package handle any
---@field package given any
local Export = {}
Export.__index = Export

---@return xperf.Export
function export.new()
  local handle = ffi.gc(C.xp_export_new(), C.xp_export_free)
  return setmetatable({ handle = handle, given = engine.new("xp_export_frame") }, Export)
end

---@param kind xperf.FrameKind
---@param name string
---@param object? string
---@param file? string
---@param line? integer
---@return integer frame
function Export:frame(kind, name, object, file, line)
  local given = self.given
  given.kind, given.name, given.object, given.file, given.line = KINDS[kind], name, object or "", file or "", line or 0
  return C.xp_export_frame_of(self.handle, given)
end

---@param caller integer A node, or 0.
---@param frame integer
---@return integer node
function Export:call(caller, frame)
  return C.xp_export_call(self.handle, caller, frame)
end

---@param track integer
---@param node integer
---@param weight number
function Export:add(track, node, weight)
  C.xp_export_add(self.handle, track - 1, node, weight)
end

---The arrays are from `hist.numbers`; see `xp_export_source`.
---@class xperf.ExportSource: xperf.FrameMap
---@field raw xperf.Cells
---@field columns {leaf: integer, stack: integer, time: integer?}
---@field class_of_row any
---@field track_of_class any
---@field caller_of_class any

---@param session xperf.Session
---@param source xperf.ExportSource
function Export:add_rows(session, source)
  local columns = source.columns
  C.xp_export_add_rows(self.handle,
    engine.new("xp_frame_map", session.handle, source.frames, source.inlines or false, false, source.cut_frame),
    engine.new("xp_export_source", source.raw.handle, columns.leaf, columns.stack, columns.time or 0,
      source.class_of_row, source.track_of_class, source.caller_of_class))
  self.source = source -- it has to outlive the call
end

---@param track_count integer
function Export:finish(track_count)
  C.xp_export_finish(self.handle, track_count)
end

---@param part "folded"|"page_data"|"speedscope_frames"
---@param output xperf.Sink
function Export:put(part, output)
  C["xp_export_put_" .. part](self.handle, output.buffer)
end

---@param track integer
---@param output xperf.Sink
function Export:put_speedscope_track(track, output)
  C.xp_export_put_speedscope_track(self.handle, track - 1, output.buffer)
end

---@param track integer
---@param is_time boolean
---@param output xperf.Sink
function Export:put_firefox_track(track, is_time, output)
  C.xp_export_put_firefox_track(self.handle, track - 1, is_time, output.buffer)
end

---See `xp_pprof_header`.
---@class xperf.PprofHeader
---@field types string[]
---@field labels string[]
---@field label_count integer
---@field comments string[]
---@field event_of_track integer[] Events count from 0.
---@field start number
---@field duration number

---@param header xperf.PprofHeader
---@param output xperf.Sink
function Export:put_pprof(header, output)
  local described = engine.new("xp_pprof_header", {
    event_count = #header.types / 4, label_count = header.label_count, comment_count = #header.comments,
    start = header.start, duration = header.duration,
  })
  self.arrays = { header } -- what `described` points into
  for name, item in pairs({
    types = "const char *", labels = "const char *", comments = "const char *", event_of_track = "uint32_t",
  }) do
    self.arrays[name] = engine.new(item .. "[?]", #header[name] + 1, header[name])
    described[name] = self.arrays[name]
  end
  engine.check(C.xp_export_put_pprof(self.handle, described, output.buffer))
end

return export
