---Turns the slips in a module into errors that say where they are and what was meant.
local util = require("jit.util")

local guard = {}

---Raises "unknown NOUN 'name'; did you mean ...?". The command puts the user's file and line in front.
---@param noun string Such as "column" or "field of a symbol".
---@param name any
---@param known table A list of names, or a table keyed by them.
---@return any never
function guard.unknown(noun, name, known)
  error(require("xperf.suggest").unknown(noun, tostring(name), known), 0) -- loaded late, for a short start-up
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

---The latest message of `guard.refuse`.
---@type string?
guard.refusal = nil

---Ends the command with a message for its user. That is no mistake of the module's, so it gets no position.
---@param message string With more arguments, a format as for `string.format`.
---@param ... any
---@return any never
function guard.refuse(message, ...)
  guard.refusal = select("#", ...) > 0 and message:format(...) or tostring(message)
  error(guard.refusal, 0)
end

---The users' functions, by the wrappers that `located` made for them.
---@type table<function, function>
guard.wrapped = setmetatable({}, { __mode = "kv" })

---@param example function
---@return integer # The number of its last instruction, which differs between versions of LuaJIT.
local function last_operation(example)
  return util.funcbc(example, util.funcinfo(example).bytecodes - 1) % 256
end

local IS_TAIL_CALL = {
  [last_operation(function(f) return f() end)] = true,
  [last_operation(function(f, ...) return f(...) end)] = true,
}

---@param users function
---@return integer[] lines Those where it has `return f(x)`.
function guard.tail_calls(users)
  local lines = {}
  for position = 1, (util.funcinfo(users).bytecodes or 0) - 1 do
    if IS_TAIL_CALL[util.funcbc(users, position) % 256] then
      lines[#lines + 1] = util.funcinfo(users, position).currentline
    end
  end
  return lines
end

local function pass_on(...)
  return ...
end

---Wraps a module's function, so that an error in a call that it ends with is still reported in its file. Such a call
---leaves no frame of the function, but the wrapper's stays. A function with no such call is given back as it is.
---@generic F: function
---@param users F
---@return F
function guard.located(users)
  if type(users) ~= "function" or guard.wrapped[users] or not guard.tail_calls(users)[1] then return users end
  local function wrapper(...)
    return pass_on(users(...))
  end
  guard.wrapped[wrapper] = users
  return wrapper
end

return guard
