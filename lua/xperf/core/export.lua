---Binds the engine's export: weighed stacks on tracks. Add the stacks, finish, then read or write. Frames and tracks
---count from 1.
local engine = require("xperf.core.engine")
local ffi = require("ffi")
local hist = require("xperf.core.hist")
local C = engine.C

local export = {}

---@alias xperf.FrameKind "label"|"user"|"kernel"|"jit"|"inlined"

---In the order of the engine's numbers.
---@type xperf.FrameKind[]
local KINDS = { [0] = "label", "user", "kernel", "jit", "inlined" }

---One frame of a profile's stacks.
---@class xperf.ProfileFrame
---@field name string
---@field kind xperf.FrameKind A label stands for no code, but for a key's value or a mark such as `[cut]`.
---@field object? string
---@field file? string
---@field line? integer
---@field page_class? string Internal. JSON for the HTML page.

---@class xperf.Export
---@field package handle any
local Export = {}
Export.__index = Export

---@return xperf.Export
function export.new()
  return setmetatable({ handle = ffi.gc(C.xp_export_new(), C.xp_export_free) }, Export)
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

---The arrays are from `hist.numbers`; see `xp_export_source` and `xp_frame_map`.
---@class xperf.ExportSource: xperf.FrameMap
---@field by_line? boolean
---@field raw xperf.Cells
---@field columns {leaf: integer, stack: integer}
---@field class_of_row any
---@field track_of_class any
---@field caller_of_class any
---@field rest_tracks any
---@field timeline? any

---@param session xperf.Session
---@param source xperf.ExportSource
function Export:add_rows(session, source)
  local map = engine.new("xp_frame_map", {
    session = session.handle, frame_of_location = source.frames, inlines = source.inlines or false,
    cut_frame = source.cut_frame, by_line = source.by_line or false,
  })
  C.xp_export_add_rows(self.handle, map, engine.new("xp_export_source", {
    rows = source.raw.handle, leaf_column = source.columns.leaf, stack_column = source.columns.stack,
    class_of_row = source.class_of_row, track_of_class = source.track_of_class,
    caller_of_class = source.caller_of_class, rest_tracks = source.rest_tracks, timeline = source.timeline,
    moved_rows = source.raw.moved_rows, start_time = C.xp_session_totals_so_far(session.handle).start_time,
  }))
  self.source = source -- it has to outlive the call
end

---@param frame_count integer
---@param describe fun(frame: integer): xperf.ProfileFrame Is called for those that some stack has.
---@param tracks integer[] In their new order.
function Export:finish(frame_count, describe, tracks)
  local is_used, given = hist.numbers(frame_count + 1), engine.new("xp_export_frame")
  C.xp_export_mark_frames(self.handle, is_used)
  for number = 1, frame_count do
    if is_used[number] ~= 0 then
      local frame = describe(number)
      given.name, given.object, given.file = frame.name, frame.object or "", frame.file or ""
      given.kind, given.line = "XP_FRAME_" .. frame.kind:upper(), frame.line or 0
      given.page_class = frame.page_class or ""
      C.xp_export_describe(self.handle, number, given)
      self.described = frame -- its text has to outlive the call
    end
  end
  local order = hist.numbers(#tracks + 1)
  for i, track in ipairs(tracks) do order[i - 1] = track - 1 end
  C.xp_export_finish(self.handle, order, #tracks)
end

---@param text any
---@return string?
local function unless_empty(text)
  return text[0] ~= 0 and ffi.string(text) or nil
end

---@return xperf.ProfileFrame[]
function Export:frames()
  local count, frames = engine.new("uint32_t[1]"), {}
  local all = C.xp_export_frames(self.handle, count)
  for i = 1, count[0] do
    local frame = all[i - 1]
    frames[i] = {
      name = ffi.string(frame.name), kind = KINDS[tonumber(frame.kind)], object = unless_empty(frame.object),
      file = unless_empty(frame.file), line = frame.line ~= 0 and frame.line or nil,
    }
  end
  return frames
end

---@param track integer
---@return fun(): {node: integer, weight: number, samples: number, time: number}[]? # Gives the next time's rows.
function Export:reader(track)
  local reader = engine.new("xp_track_reader[1]", C.xp_export_read_track(self.handle, track - 1, 1))
  local found = engine.new("const xp_export_row *[1]")
  return function()
    local rows = {}
    for i = 1, tonumber(C.xp_export_next_rows(self.handle, reader, found)) do
      local row = found[0][i - 1]
      rows[i] = {
        node = row.node, weight = tonumber(row.weight), samples = tonumber(row.samples), time = tonumber(row.time),
      }
    end
    return rows[1] and rows
  end
end

local path = engine.new("const uint32_t *[1]")

---@param node integer
---@param frames xperf.ProfileFrame[] From `frames`.
---@return xperf.ProfileFrame[] # Outermost first.
function Export:path(node, frames)
  local stack = {}
  for i = 1, C.xp_export_path(self.handle, node, path) do stack[i] = frames[path[0][i - 1] + 1] end
  return stack
end

---@param node integer From `call`.
---@return integer # Its number once the export is finished.
function Export:final_node(node)
  return C.xp_export_final_node(self.handle, node)
end

---@return number nanoseconds
function Export:last_time()
  return tonumber(C.xp_export_last_time(self.handle)) --[[@as number]]
end

---@param buffer any An `xp_output`.
function Export:put_folded(buffer)
  C.xp_export_put_folded(self.handle, buffer)
end

---@param time_step number
---@param buffer any
function Export:put_page_data(time_step, buffer)
  C.xp_export_put_page_data(self.handle, time_step, buffer)
end

---@param buffer any
function Export:put_speedscope_frames(buffer)
  C.xp_export_put_speedscope_frames(self.handle, buffer)
end

---@param track integer
---@param buffer any
function Export:put_speedscope_track(track, buffer)
  C.xp_export_put_speedscope_track(self.handle, track - 1, buffer)
end

---@param track integer
---@param is_time boolean
---@param buffer any
function Export:put_firefox_track(track, is_time, buffer)
  C.xp_export_put_firefox_track(self.handle, track - 1, is_time, buffer)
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

local PPROF_LISTS =
  { types = "const char *", labels = "const char *", comments = "const char *", event_of_track = "uint32_t" }

---@param header xperf.PprofHeader
---@param buffer any
function Export:put_pprof(header, buffer)
  local described = engine.new("xp_pprof_header", {
    event_count = #header.types / 4, label_count = header.label_count, comment_count = #header.comments,
    start = header.start, duration = header.duration,
  })
  self.arrays = { header } -- what `described` points into
  for name, item in pairs(PPROF_LISTS) do
    self.arrays[name] = engine.new(item .. "[?]", #header[name] + 1, header[name])
    described[name] = self.arrays[name]
  end
  engine.check(C.xp_export_put_pprof(self.handle, described, buffer))
end

return export
