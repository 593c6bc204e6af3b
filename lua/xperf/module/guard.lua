---Turns the slips in a module into errors that say where they are and what was meant.
local suggest = require("xperf.suggest")

local guard = {}

---Raises "unknown NOUN 'name'; did you mean ...?". The command puts the user's file and line in front.
---@param noun string Such as "column" or "field of a symbol".
---@param name any
---@param known table A list of names, or a table keyed by them.
---@return any never
function guard.unknown(noun, name, known)
  error(suggest.unknown(noun, tostring(name), known), 0)
end

---An `__index` for an object whose fields may be nil, but have to be known.
---@param noun string
---@param known table<string, any> By name.
---@return fun(object: any, name: any)
function guard.strict(noun, known)
  return function(_, name)
    if type(name) == "string" and known[name] == nil then guard.unknown(noun, name, known) end
  end
end

---Refuses a table of options that has an unknown key.
---@param given any
---@param known table<string, any> By name.
---@param noun string Such as "option of join".
function guard.keys(given, known, noun)
  if type(given) ~= "table" then error(("each %s goes in a table, as in { name = value }"):format(noun), 0) end
  for name in pairs(given) do
    if known[name] == nil then guard.unknown(noun, name, known) end
  end
end

---The user's function that `located` is running. A tail call leaves no frame of it to be found.
---@type function?
guard.running = nil

---@param outer function?
---@param ... any
---@return any ...
local function leave(outer, ...)
  guard.running = outer
  return ...
end

---Wraps a module's function, so that an error in a call that it ends with is still reported in its file.
---@generic F: function
---@param users F
---@return F
function guard.located(users)
  return function(...)
    local outer = guard.running
    guard.running = users
    return leave(outer, users(...))
  end
end

return guard
