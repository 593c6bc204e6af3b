---A session's names, objects, symbols, frames, stacks and threads as Lua values. There is one value
---for each, so they are safe to keep and to use as table keys.
local engine = require("xperf.core.reading")
local exact = require("xperf.core.exact")
local ffi = require("ffi")
local maps = require("xperf.maps")
local new_table = require("table.new")
local C, memo = engine.C, maps.memo

local values = {}

local DSO_KINDS = {
  [0] = "unknown", "file", "vdso", "jit", "jit", "data", "kernel", "module", "bpf", "guest", "runtime",
}
local IN_KERNEL = { kernel = true, module = true, bpf = true }

---@class xperf.Dso
---@field name string Such as "libc.so.6".
---@field path string
---@field kind "unknown"|"file"|"vdso"|"jit"|"data"|"kernel"|"module"|"bpf"|"guest"|"runtime"
---@field in_kernel boolean
---@field language string "native", "kernel", or the name of a runtime module.
---@field build_id? string In hexadecimal.
---@field problem? string Why it may lack names, and the cure.
---@field handle any Internal. The `xp_dso *`.
---@field session any Internal. The handle of its session.

---@class xperf.Symbol
---@field name string Demangled. A function with no name has its address, as in "gzip+0x4a20", and all the other
---  unnamed code of one object is "[unknown]".
---@field dso xperf.Dso
---@field known boolean It has a real name.
---@field inlined boolean It is a call that was inlined.
---@field raw_name? string As the object has it.
---@field origin? string What tells it from others of its name in the object.
---@field start? number|xperf.Exact Its offset in the object.
---@field size? number In bytes.
---@field id integer Internal.

---@class xperf.Frame
---@field sym xperf.Symbol
---@field dso xperf.Dso
---@field offset number|xperf.Exact In the object.
---@field sym_offset? number From the start of the symbol.
---@field address xperf.Exact As the linker and addr2line have it.
---@field file? string Of the innermost inlined call, if there is one here.
---@field line? integer
---@field srcline string "file.c:12", or "??:0".
---@field mapped_at? number|xperf.Exact|false For some data, its address in the process.
---@field inlines xperf.Frame[] The calls inlined here, innermost first, and last the function that holds them.
---@field id integer Internal.

---An array of frames, leaf first.
---@class xperf.Stack: { [integer]: xperf.Frame }
---@field cut boolean The outermost frames are missing.
---@field callers xperf.Stack The same without its leaf.

---@class xperf.Thread
---@field pid integer
---@field tid integer
---@field comm string Its latest name.
---@field id integer Internal.

---Each table is indexed by the engine's id, and fills itself.
---@class xperf.Values
---@field strings table<integer, string>
---@field symbols table<integer, xperf.Symbol>
---@field symbols_at table<integer, xperf.Symbol> By location.
---@field frames table<integer, xperf.Frame>
---@field stacks table<integer, xperf.Stack>
---@field lone_stacks table<integer, xperf.Stack> By location, for samples with no call chain.
---@field threads table<integer, xperf.Thread>
---@field dsos table<integer, xperf.Dso> Only those that `dso_of` has given.
---@field unlisted_frames table<xperf.Frame, true> Those that share their id with another.
---@field copy_frame fun(id: integer): xperf.Frame An equal one that is not kept.
---@field new_stack fun(id: integer, leaf: integer?): xperf.Stack Not kept. `leaf` is the sample's location.
---@field copy_symbol fun(id: integer): xperf.Symbol An equal one that is not kept, for a million of them.
---@field dso_of fun(handle: any): xperf.Dso
---@field expire fun() For when the ids have changed: values keep only the fields that have been read.
---@field package frame_type metatable

local NOUNS = { dso = "an object", sym = "a symbol", frame = "a frame", thread = "a thread" }
local PRIVATE_FIELDS = { id = true, handle = true, session = true }

---@param noun string
---@param value table
---@param getters table<string, any>
---@param name any
local function refuse_field(noun, value, getters, name)
  if type(name) ~= "string" or PRIVATE_FIELDS[name] then return nil end
  local known = maps.copy(getters)
  for field in pairs(value) do known[field] = type(field) == "string" and not PRIVATE_FIELDS[field] or nil end
  error(require("xperf.suggest").unknown("field of " .. NOUNS[noun], name, known), 0)
end

---A metatable whose fields are computed on first use. Reading a field that no such value has is an error.
---@param noun string
---@param getters table<string, fun(self: any): any>
---@param show fun(self: any): string
---@return metatable
local function lazy(noun, getters, show)
  return {
    __metatable = noun,
    __tostring = show,
    __concat = function(a, b) return tostring(a) .. tostring(b) end,
    __index = function(self, name)
      if not getters[name] then return refuse_field(noun, self, getters, name) end
      local value = getters[name](self)
      if value ~= nil then rawset(self, name, value) end
      return value
    end,
  }
end

---@param self xperf.Dso|xperf.Symbol
---@return string
local function name_of(self)
  return self.name
end

local Dso = lazy("dso", {
  problem = function(self) return self.handle and engine.string(C.xp_dso_problem(self.handle)) end,
  build_id = function(self)
    if not self.handle then return nil end
    local id, digits = self.handle.identity.build_id, {}
    for i = 1, id.size do digits[i] = ("%02x"):format(id.bytes[i - 1]) end
    return digits[1] and table.concat(digits)
  end,
}, name_of)

local Stack = { __metatable = "stack" }

function Stack.__index(self, name)
  if name ~= "callers" then return nil end
  self.callers = setmetatable(table.move(self, 2, #self, 1, { cut = self.cut }), Stack)
  return self.callers
end

---Root first, between semicolons.
function Stack.__tostring(self)
  local names = {}
  for i = #self, 1, -1 do names[#names + 1] = self[i].sym.name end
  return table.concat(names, ";")
end

---@param session any
---@return metatable
local function symbol_type(session)
  local function from_symbol(get)
    return function(self)
      local symbol = C.xp_session_function(session, self.id).symbol
      if symbol ~= nil then return get(symbol, self) end
    end
  end
  return lazy("sym", {
    name = function(self) return engine.string(C.xp_session_function_name(session, self.id)) or "[unknown]" end,
    raw_name = from_symbol(function(symbol) return ffi.string(symbol.raw_name) end),
    origin = from_symbol(function(symbol, self)
      return engine.string(C.xp_dso_symbol_origin(self.dso.handle, symbol))
    end),
    start = from_symbol(function(symbol) return exact.unsigned(symbol.start) end),
    size = from_symbol(function(symbol) return tonumber(symbol["end"] - symbol.start) end),
  }, name_of)
end

---@param session any
---@param known xperf.Values
---@return metatable
local function frame_type(session, known)
  local function place(frame) return C.xp_session_location(session, frame.id) end
  local function source(frame)
    return C.xp_session_location(session, C.xp_session_expand_inlines(session, frame.id))
  end
  return lazy("frame", {
    sym = function(self) return known.symbols[C.xp_session_function_of(session, self.id)] end,
    dso = function(self) return known.dso_of(place(self).dso) end,
    offset = function(self) return exact.unsigned(place(self).offset) end,
    address = function(self) return exact.address(C.xp_dso_link_address(place(self).dso, place(self).offset)) end,
    sym_offset = function(self)
      local symbol = C.xp_session_function(session, self.sym.id).symbol
      return symbol ~= nil and tonumber(place(self).offset - symbol.start) or nil
    end,
    file = function(self) return engine.string(source(self).file) end,
    line = function(self) return self.file and source(self).line end,
    srcline = function(self) return self.file and self.file:match("[^/]*$") .. ":" .. self.line or "??:0" end,
    mapped_at = function() return nil end,
    inlines = function(self)
      local calls, id = {}, C.xp_session_expand_inlines(session, self.id)
      while id ~= self.id do
        calls[#calls + 1], id = known.frames[id], C.xp_session_location(session, id).outer
      end
      if not calls[1] then return { self } end
      -- This function's own position is that of the outermost inlined call.
      local own = place(self)
      calls[#calls + 1] =
        setmetatable({ id = id, file = engine.string(own.file) or false, line = own.line }, known.frame_type)
      known.unlisted_frames[calls[#calls]] = true
      return calls
    end,
  }, function(self) return self.sym.name end)
end

---@param session any An `xp_session *`, which the values keep alive.
---@return xperf.Values
function values.of(session)
  local dsos = {}
  local known = { dsos = dsos, unlisted_frames = setmetatable({}, { __mode = "k" }) }
  local Symbol = symbol_type(session)
  known.frame_type = frame_type(session, known)
  local Thread = lazy("thread", {}, function(self) return self.tid .. ":" .. self.comm end)
  ---The name is not kept, since a thread can still be renamed.
  ---@param self xperf.Thread
  ---@param name string
  ---@return string?
  local function latest_name(self, name)
    if name ~= "comm" then return refuse_field("thread", self, { comm = true }, name) end
    return known.strings[C.xp_session_thread(session, self.id).comm]
  end
  Thread.__index = latest_name

  function known.dso_of(handle)
    if not dsos[handle.id] then
      local identity = handle.identity
      local kind = DSO_KINDS[tonumber(identity.kind)]
      local name = ffi.string(identity.name)
      local language = kind == "runtime" and name:sub(2, -2) or IN_KERNEL[kind] and "kernel" or "native"
      dsos[handle.id] = setmetatable({
        name = name, language = language, path = ffi.string(identity.path), kind = kind,
        in_kernel = IN_KERNEL[kind] or false, handle = handle, session = session,
      }, Dso)
    end
    return dsos[handle.id]
  end
  known.strings = memo(function(id) return ffi.string(C.xp_session_string(session, id)) end)
  known.frames = memo(function(id) return setmetatable({ id = id }, known.frame_type) end)
  function known.copy_symbol(id)
    local found = C.xp_session_function(session, id)
    local inlined = found.inlined_name ~= nil
    local is_known = inlined or found.symbol ~= nil and not found.is_nameless or found.given_name ~= nil
    return setmetatable({ id = id, dso = known.dso_of(found.dso), inlined = inlined, known = is_known }, Symbol)
  end
  known.symbols = memo(known.copy_symbol)
  known.symbols_at = memo(function(id) return known.symbols[C.xp_session_function_of(session, id)] end)
  function known.copy_frame(id)
    local symbol_id, offset = C.xp_session_function_of(session, id), C.xp_session_location(session, id).offset
    local sym, symbol = known.symbols[symbol_id], C.xp_session_function(session, symbol_id).symbol
    return setmetatable({
      id = id, sym = sym, dso = sym.dso, offset = exact.unsigned(offset), mapped_at = false,
      sym_offset = symbol ~= nil and tonumber(offset - symbol.start) or nil,
    }, known.frame_type)
  end
  function known.new_stack(id, leaf)
    local found = C.xp_session_stack(session, id)
    local before = leaf and (found.lacks_leaf ~= 0 or found.count == 0) and 1 or 0
    local stack = new_table(before + found.count, 1)
    stack.cut = found.cut ~= 0
    if before > 0 then stack[1] = known.frames[leaf] end
    for i = 1, found.count do stack[before + i] = known.frames[found.locations[i - 1]] end
    return setmetatable(stack, Stack)
  end
  known.stacks = memo(known.new_stack)
  known.lone_stacks = memo(function(id) return setmetatable({ known.frames[id], cut = false }, Stack) end)
  known.threads = memo(function(id)
    local found = C.xp_session_thread(session, id)
    return setmetatable({ id = id, pid = found.pid, tid = found.tid }, Thread)
  end)
  function known.expire()
    for _, dso in pairs(dsos) do dso.handle = nil end
    Symbol.__index, Thread.__index, known.frame_type.__index = nil, nil, nil
  end
  return known
end

return values
