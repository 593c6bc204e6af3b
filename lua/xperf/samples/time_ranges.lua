---`--time`: "START,STOP" in seconds as `script` prints them, "10%-30%", or "10%/2" for the second tenth.
local fail = require("xperf.fail")

local FOREVER = { seconds = 2 ^ 34, nanoseconds = 0 }

---@alias xperf.Moment {seconds: number, nanoseconds: number}

---@param text string
local function refuse(text)
  fail("--time needs START,STOP in seconds, or shares such as 10%%-30%% or 10%%/2, not '%s'", text)
end

---@param text string
---@param default xperf.Moment
---@return xperf.Moment
local function parse_moment(text, default)
  if text == "" then return default end
  local seconds, fraction = text:match("^(%d+)%.?(%d*)$")
  if not seconds or #fraction > 9 or #seconds > 10 then refuse(text) end
  return { seconds = tonumber(seconds), nanoseconds = tonumber((fraction .. "000000000"):sub(1, 9)) }
end

---@param text string
---@return number from
---@return number to Both from 0 to 100.
local function parse_shares(text)
  local size, number = text:match("^([%d.]+)%%/?(%d*)$")
  local from, to = text:match("^([%d.]+)%%%-([%d.]+)%%$")
  size, number, from, to = tonumber(size or ""), tonumber(number or "") or 1, tonumber(from or ""), tonumber(to or "")
  if size then from, to = size * (number - 1), size * number end
  if not (from and to and from >= 0 and from < to and to <= 100.0001) then refuse(text) end
  return from --[[@as number]], to --[[@as number]]
end

---@param text string
---@param sample_times fun(): number, number The first and the last, in nanoseconds.
---@return xperf.Moment[] bounds The first and the last moment of each range.
return function(text, sample_times)
  local bounds = {}
  if text:find("%", 1, true) then
    local first, last = sample_times()
    for range in text:gmatch("[^,%s]+") do
      local from, to = parse_shares(range)
      local function at(share) return first + math.floor((last - first) * share / 100 + 0.5) end
      bounds[#bounds + 1] = { seconds = 0, nanoseconds = from > 0 and at(from) or 0 }
      bounds[#bounds + 1] = to >= 100 and FOREVER or { seconds = 0, nanoseconds = at(to) - 1 }
    end
    return bounds
  end
  for range in text:gmatch("%S+") do
    local from, to = range:match("^([^,]*),?([^,]*)$")
    if not from then refuse(range) end
    local start, stop = parse_moment(from, { seconds = 0, nanoseconds = 0 }), parse_moment(to, FOREVER)
    if (stop.seconds - start.seconds) * 1e9 + stop.nanoseconds < start.nanoseconds then
      fail("--time %s stops before it starts", range)
    end
    bounds[#bounds + 1] = start
    bounds[#bounds + 1] = stop
  end
  return bounds
end
