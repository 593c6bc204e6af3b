---Binds the engine's reshaping of one session's stacks. The caller gives the policy, as a function of one frame.
local engine = require("xperf.core.reading")
local ffi = require("ffi")
local hist = require("xperf.core.hist")
local C = engine.C

local reshaper = {}

local ACTIONS = {
  focus = C.XP_SHAPE_FOCUS, ignore = C.XP_SHAPE_IGNORE, hide = C.XP_SHAPE_HIDE, prune = C.XP_SHAPE_PRUNE,
  fold = C.XP_SHAPE_FOLD,
}

---What is to become of a frame.
---@class xperf.FrameVerdict
---@field name? string Its new name.
---@field focus? boolean
---@field ignore? boolean
---@field hide? boolean
---@field prune? boolean
---@field fold? boolean

---@class xperf.ReshapePolicy
---@field needs_focus boolean
---@field collapse_recursion boolean
---@field by_file boolean Whether `decide` looks at the file.
---@field decide fun(symbol: xperf.Symbol, file: string?): xperf.FrameVerdict

---@class xperf.Reshaper
---@field handle any The `xp_reshaper *`.
---@field package policy xperf.ReshapePolicy
local Reshaper = {}
Reshaper.__index = Reshaper

---It does not keep the session alive, so the methods take that again.
---@param session xperf.Session
---@param policy xperf.ReshapePolicy
---@return xperf.Reshaper
function reshaper.new(session, policy)
  local options = engine.new("xp_reshape_options", policy.needs_focus, policy.collapse_recursion, policy.by_file)
  local handle = ffi.gc(C.xp_reshaper_new(session.handle, options), C.xp_reshaper_free)
  return setmetatable({ handle = handle, policy = policy }, Reshaper)
end

---@param self xperf.Reshaper
---@param session xperf.Session
local function decide_new_frames(self, session)
  local location = C.xp_reshaper_undecided(self.handle)
  while location ~= 0 do
    local file = self.policy.by_file and engine.string(C.xp_session_location(session.handle, location).file) or nil
    local verdict, actions = self.policy.decide(session.symbols[session:symbol_id(location)], file), 0
    for action, bit in pairs(ACTIONS) do
      if verdict[action] then actions = actions + bit end
    end
    C.xp_reshaper_decide(self.handle, actions, verdict.name)
    location = C.xp_reshaper_undecided(self.handle)
  end
end

---@class xperf.Cells
---@field moved_rows? any If they were reshaped: where each of the original rows went.

---@param session xperf.Session
---@param raw xperf.Cells A collector's rows, which stay as they are.
---@param leaf_column integer
---@param stack_column integer
---@return xperf.Cells
function Reshaper:rows(session, raw, leaf_column, stack_column)
  C.xp_reshaper_scan_rows(self.handle, raw.handle, leaf_column, stack_column)
  decide_new_frames(self, session)
  local shaped = hist.new(raw.handle.key_count, raw.combines)
  shaped.moved_rows = hist.numbers(raw:count())
  C.xp_reshape_rows(self.handle, raw.handle, leaf_column, stack_column, shaped.handle, shaped.moved_rows)
  return shaped
end

---@class xperf.Session
---@field reshaper? fun(): xperf.Reshaper If its samples are reshaped as they are delivered.

---Has the session's samples reshaped from now on, wherever they are taken with `next_batch`.
---@param session xperf.Session
---@param current fun(): xperf.Reshaper Gives a new one when the session's ids have changed.
function reshaper.attach(session, current)
  C.xp_session_defer_place_filter(session.handle)
  session.reshaper = current
end

---Takes a session's next rows in time order.
---@param session xperf.Session
---@param batch any An `xp_batch`.
function reshaper.next_batch(session, batch)
  C.xp_session_next(session.handle, batch)
  while session.reshaper and batch.count > 0 do
    local self = session.reshaper()
    C.xp_reshaper_scan_batch(self.handle, batch)
    decide_new_frames(self, session)
    C.xp_reshape_batch(self.handle, batch)
    if batch.count > 0 then return end
    C.xp_session_next(session.handle, batch) -- an empty batch would say that the source is idle
  end
end

return reshaper
