---Describes an error by the user's own frames, leaving ours out.
local LIBRARY = "@" .. require("xperf.host").home .. "/lua/xperf/"
local MOST_FRAMES = 20

---@param source string
---@return boolean
local function is_users(source)
  if source:sub(1, 1) ~= "@" then return false end
  return source:sub(1, #LIBRARY) ~= LIBRARY or source:find("scripts/", #LIBRARY, true) ~= nil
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

---An `xpcall` handler. XPERF_DEBUG=1 keeps every frame.
---@param problem any
---@return string
return function(problem)
  local message = tostring(problem)
  if message == require("xperf.core.sink").failure then return message end
  if os.getenv("XPERF_DEBUG") then return debug.traceback(message, 2) end
  local frames, callee = {}, nil
  for level = 2, math.huge do
    local frame = debug.getinfo(level, "Sln")
    if not frame or #frames == MOST_FRAMES then break end
    if is_users(frame.source) then
      local place = ("%s:%d:"):format(frame.source:sub(2), frame.currentline)
      -- Lua shortens long paths in the position that it puts before a message.
      local shortened = ("%s:%d:"):format(frame.short_src, frame.currentline)
      if message:sub(1, #shortened) == shortened then message = place .. message:sub(#shortened + 1) end
      if #frames == 0 then message = in_users_terms(message, callee) end
      if #frames == 0 and not message:find("^[^\n]-:%d+: ") then message = place .. " " .. message end
      local name = frame.what == "main" and "the main chunk" or "a function from line " .. frame.linedefined
      frames[#frames + 1] = ("\n  %s in %s"):format(place, name)
    end
    callee = frame
  end
  return #frames > 0 and message .. "\nstack traceback:" .. table.concat(frames) or message
end
