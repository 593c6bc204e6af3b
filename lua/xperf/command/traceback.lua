---Describes an error by the user's own frames, leaving ours out.
local guard = require("xperf.module.guard")
local sink = require("xperf.core.sink")
local suggest = require("xperf.suggest")

local OURS = "@" .. require("xperf.host").home .. "/lua/"
local MOST_FRAMES = 20

---Precompiled files, which are ours, have names that do not start with `@`.
---@param source string
---@return boolean
local function is_users(source)
  if source:sub(1, 1) ~= "@" then return false end
  return source:sub(1, #OURS) ~= OURS
end

---Lua's own complaint from inside a function of ours that the user called with the wrong arguments.
---@param message string
---@param callee? debuginfo
---@return string
local function in_users_terms(message, callee)
  local name, own = callee and callee.name, callee and callee.what == "Lua" and not is_users(callee.source)
  if message:find("(number expected, got cdata)", 1, true) then
    return message .. "; an address or other exact value has .hex and .number, and % for its low bits"
  end
  local complaint = own and name and message:match("^[^\n]-xperf/[%w_/]+%.lua:%d+: (attempt to .*)")
  if not complaint then return message end
  if assert(callee).namewhat == "field" and complaint:find("'self'") then
    return ("call this with a colon, as in object:%s(...)"):format(name)
  end
  return ("'%s' got a wrong or missing argument (%s)"):format(name, complaint)
end

---Lua's complaint of a missing method names no object, but that is still among the values of the frame.
---@param message string
---@param level integer The frame's, for the caller.
---@return string
local function with_nearest_method(message, level)
  local name, methods = message:match("attempt to call method '([%w_]+)' %(a nil value%)$"), {}
  for slot = 1, name and math.huge or 0 do
    local is_slot, value = debug.getlocal(level + 1, slot)
    if not is_slot then break end
    local class = (debug.getmetatable(value) or {}).__index
    for key, member in pairs(type(class) == "table" and class or {}) do
      if type(member) == "function" then methods[key] = true end
    end
  end
  local nearest = name and suggest.nearest(name, methods)
  return nearest and ("%s; did you mean '%s'?"):format(message, nearest) or message
end

---A function that ends with a call leaves no frame. Where that of its `guard.located` wrapper shows this, one is made
---up for it: at the call if it has just one, and otherwise at its start.
---@param frame debuginfo
---@param callee? debuginfo
---@return debuginfo
local function with_lost_frame(frame, callee)
  local users = guard.wrapped[frame.func]
  if not users or callee and callee.func == users then return frame end
  local lost = debug.getinfo(users, "S")
  if not is_users(lost.source) then return frame end
  local lines = guard.tail_calls(users)
  lost.currentline = lines[2] and math.max(lost.linedefined, 1) or lines[1]
  return lost
end

---@param message string
---@param frame debuginfo
---@return string # Less a position in the frame's file, in the short form that Lua gives a long path.
---@return boolean had_position
local function without_position(message, frame)
  local position = ("%s:%d: "):format(frame.short_src, frame.currentline)
  if message:sub(1, #position) ~= position then return message, false end
  return message:sub(#position + 1), true
end

---An `xpcall` handler. XPERF_DEBUG=1 keeps every frame.
---@param problem any
---@return string
return function(problem)
  local message = tostring(problem)
  if message == sink.failure or message == guard.refusal then return message end
  if os.getenv("XPERF_DEBUG") then return debug.traceback(message, 2) end
  local frames, callee = {}, nil
  for level = 2, math.huge do
    local found = debug.getinfo(level, "Slnf")
    if not found or #frames == MOST_FRAMES then break end
    local frame = with_lost_frame(found, callee)
    -- An error that blames its caller has the position of the wrapper, if the caller's frame is gone.
    if guard.wrapped[found.func] then message = without_position(message, found) end
    if is_users(frame.source) then
      local place = ("%s:%d:"):format(frame.source:sub(2), frame.currentline)
      local rest, had_position = without_position(message, frame)
      if had_position then message = place .. " " .. rest end
      if #frames == 0 then message = in_users_terms(with_nearest_method(message, level), callee) end
      if #frames == 0 and not message:find("^[^\n]-:%d+: ") then message = place .. " " .. message end
      local name = frame.what == "main" and "the main chunk" or "a function from line " .. frame.linedefined
      frames[#frames + 1] = ("\n  %s in %s"):format(place, name)
    end
    callee = found
  end
  if #frames == 0 or message:find("\nstack traceback:", 1, true) then return message end
  return message .. "\nstack traceback:" .. table.concat(frames)
end
