---Keeps a live session level. Now and then the values that a script no longer holds are forgotten, along with what the
---engine keeps for them. The others stay the same Lua values, under new ids. See renewal.h.
local engine = require("xperf.core.reading")
local C = engine.C

local renewal = {}

local MEMOS = { "dsos", "symbols", "symbols_at", "frames", "stacks", "lone_stacks", "threads", "strings" }

---@param session xperf.Session
local function forget_unused(session)
  -- Strings are never collected from a weak table, and cost nothing to make again.
  for id in pairs(session.strings) do session.strings[id] = nil end
  local metatables = {}
  for i, name in ipairs(MEMOS) do
    metatables[i] = getmetatable(session[name])
    setmetatable(session[name], { __mode = "v" })
  end
  collectgarbage()
  for i, name in ipairs(MEMOS) do setmetatable(session[name], metatables[i]) end
end

---Empties a table by id.
---@param by_id table<integer, any>
---@return integer[] ids
---@return any[] values
local function take_all(by_id)
  local ids, values = {}, {}
  for id, value in pairs(by_id) do
    table.insert(ids, id)
    table.insert(values, value)
    by_id[id] = nil
  end
  return ids, values
end

---@param handle any
---@param id integer
---@return integer holder The location that the call was inlined at; for any other, itself.
---@return integer depth How many calls deep it lies there.
local function holder_of(handle, id)
  local depth = 0
  while C.xp_session_location(handle, id).outer ~= 0 do
    id, depth = C.xp_session_location(handle, id).outer, depth + 1
  end
  return id, depth
end

---@param handle any
---@param holder integer
---@param depth integer
---@return integer? id Nothing if the binary has gone since.
local function call_at(handle, holder, depth)
  if depth == 0 then return holder end
  local id = C.xp_session_expand_inlines(handle, holder)
  local _, deepest = holder_of(handle, id)
  for _ = depth + 1, deepest do id = C.xp_session_location(handle, id).outer end
  return deepest >= depth and id or nil
end

---@param frame xperf.Frame
---@return any ...
local function keep_source(frame)
  return frame.sym, frame.file, frame.line
end

---@param session xperf.Session
local function renew(session)
  forget_unused(session)
  take_all(session.symbols_at)
  local handle, ids, values = session.handle, {}, {}
  for kind, name in pairs({ objects = "dsos", functions = "symbols", stacks = "stacks", threads = "threads" }) do
    ids[kind], values[kind] = take_all(session[name])
  end
  local _, lone_stacks = take_all(session.lone_stacks)
  local _, frames = take_all(session.frames)
  local listed, depths = #frames, {}
  for frame in pairs(session.unlisted_frames) do table.insert(frames, frame) end
  ids.locations = {}
  for i, frame in ipairs(frames) do
    ids.locations[i], depths[i] = holder_of(handle, frame.id)
    if depths[i] > 0 then keep_source(frame) end
  end

  local used, arrays = engine.new("xp_used_ids"), {}
  for kind, list in pairs(ids) do
    arrays[kind] = engine.new("uint32_t[?]", #list + 1, list)
    used[kind].ids, used[kind].count = arrays[kind], #list
  end
  C.xp_session_renew(handle, used)

  for i, dso in ipairs(values.objects) do session.dsos[arrays.objects[i - 1]] = dso end
  for i, stack in ipairs(values.stacks) do session.stacks[arrays.stacks[i - 1]] = stack end
  for kind, by_id in pairs({ functions = session.symbols, threads = session.threads }) do
    for i, value in ipairs(values[kind]) do
      value.id = arrays[kind][i - 1]
      by_id[value.id] = value
    end
  end
  for i, frame in ipairs(frames) do
    local id = call_at(handle, arrays.locations[i - 1], depths[i])
    frame.id = id or arrays.locations[i - 1]
    if id and i <= listed then session.frames[id] = frame else session.unlisted_frames[frame] = true end
  end
  for _, stack in ipairs(lone_stacks) do session.lone_stacks[stack[1].id] = stack end
end

---@class xperf.Session
---@field pins_ids? boolean Something in the engine keeps its ids, as open spans may, so they must not change.
---@field release_ids? fun() Turns the ids that the engine keeps for others into Lua values.

---For between two batches.
---@param session xperf.Session
---@return boolean renewed
function renewal.if_due(session)
  -- A reshaper keeps ids too.
  if session.pins_ids or session.reshaper or not C.xp_session_wants_renewal(session.handle) then return false end
  if session.release_ids then session.release_ids() end
  renew(session)
  return true
end

return renewal
