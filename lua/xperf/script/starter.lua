---`xperf script -g`: a first script for a recording's events and fields.
local fail = require("xperf.fail")
local inert = require("xperf.core.text").inert
local system = require("xperf.core.system")

local starter = {}

local FILE = "xperf-script.lua"
local KEYWORDS = " and break do else elseif end false for function goto if in local nil not or repeat return then "
  .. "true until while "

local OPENING = [[
-- Run with: xperf script -s xperf-script.lua -i FILE, or live with: xperf script -s xperf-script.lua -- COMMAND
local xperf = require("xperf")

local script = xperf.script { about = "Print each event, and count them" }
local counts = xperf.hist { keys = { "event", "comm" }, fields = { samples = "count" } }

local function show(s, ...)
  local words = { ("%.6f"):format(s.time / 1e9), s.comm, s.tid, s.event.name }
  for i = 1, select("#", ...), 2 do
    local name, value = select(i, ...)
    words[#words + 1] = name .. "=" .. xperf.shown(value)
  end
  print(xperf.shown(table.concat(words, " ")))
  counts:add(s.event.name, s.comm)
end
]]

local ENDING = [[

script:on_finish(function() counts:print() end)
return script
]]

---Names come from the recording, so they enter the source only as string literals.
---@param text string
---@return string
local function literal(text)
  return '"' .. text:gsub("[^%w _:/=,.{}@+*-]", function(byte) return ("\\%03d"):format(byte:byte()) end) .. '"'
end

---@param name string
---@return string
local function field_of(name)
  local is_word = name:find("^[%a_][%w_]*$") and not KEYWORDS:find(" " .. name .. " ", 1, true)
  return is_word and "s.fields." .. name or ("s.fields[%s]"):format(literal(name))
end

---@param event xperf.RecordedEvent
---@param name string
---@return string
local function hook_for(event, name)
  local shown = {}
  local function show(label, source) shown[#shown + 1] = (",\n    %s, %s"):format(literal(label), source) end
  for _, field in ipairs(event.tracepoint and event.tracepoint.fields or {}) do
    if not field.common then show(field.name, field_of(field.name)) end
  end
  if not event.tracepoint then
    for _, entry in ipairs({ "period", "ip", "sym", "dso" }) do show(entry, "s." .. entry) end
  end
  if event.has.addr then show("addr", "s.addr") end
  if event.has.callchain then show("stack", "s.stack") end
  return ("\nscript:on(%s, function(s)\n  show(s%s)\nend)\n"):format(literal(name), table.concat(shown))
end

---@param session xperf.Session
---@param language string
function starter.write(session, language)
  if language:lower() ~= "lua" then fail("-g %s: xperf's scripts are in Lua; use -g alone", language) end
  if system.status(FILE) then fail("%s exists already; move it away first", FILE) end
  local parts, seen = { OPENING }, {}
  for _, event in ipairs(session.events) do
    local name = require("xperf.script.names").of(event)
    if not seen[name] and not name:find("^dummy") then parts[#parts + 1], seen[name] = hook_for(event, name), true end
  end
  local output = require("xperf.core.sink").file(FILE)
  output:write(table.concat(parts) .. ENDING)
  output:close()
  io.stderr:write(("xperf script: wrote %s; run it with: xperf script -s %s -i %s\n")
    :format(FILE, FILE, inert(session.name)))
end

return starter
