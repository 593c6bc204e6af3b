-- Node.js 20 to 26. V8 keeps frame pointers, and every frame of JavaScript holds its function, whether that is being
-- interpreted or has been compiled. Node exports V8's offsets for debuggers, as constants named v8dbg_*.
local xperf = require("xperf")

local OLDEST_V8, NEWEST_V8 = 11, 14
local WORD, TAG = 8, 1 -- a pointer to an object is its address plus the tag
local ARGUMENT_COUNT, MOST_ARGUMENTS = -24, 65536
local LARGEST_FRAME, LONGEST_SEARCH, LINKS_FROM_REGISTER, LINKS_FROM_STACK = 2 ^ 20, 32768, 2, 8
local MOST_LISTED_LOCALS, LONGEST_TEXT = 75, 512
local END_OF_TEXT, UNREADABLE = -1, -2

-- Each by the names that it has had.
local CONSTANTS = {
  context = "off_fp_context", func = "off_fp_function", type = "class_Map__instance_type__uint16_t",
  first_context = "FirstContextType", last_context = "LastContextType",
  first_function = "type_JSFunction__JS_FUNCTION_TYPE",
  scope_type = "type_ScopeInfo__SCOPE_INFO_TYPE", script_type = "type_Script__SCRIPT_TYPE",
  shared = "class_JSFunction__shared__SharedFunctionInfo",
  scope = [[class_SharedFunctionInfo__name_or_scope_info__Object
    class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_
    class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_]],
  script = [[class_SharedFunctionInfo__script_or_debug_info__HeapObject
    class_SharedFunctionInfo__script__Tagged_HeapObject_]],
  script_name = "class_Script__name__Object", local_count = "scopeinfo_idx_ncontextlocals",
  locals = "scopeinfo_idx_first_vars", smi_shift = "SmiShiftSize",
  not_string = "FirstNonstringType", shape_mask = "StringRepresentationMask", one_byte = "OneByteStringTag",
  flat = "SeqStringTag", joined = "ConsStringTag", sliced = "SlicedStringTag", thin = "ThinStringTag",
  length = "class_String__length__int32_t", text = "class_SeqOneByteString__chars__char",
  first = "class_ConsString__first__String", second = "class_ConsString__second__String",
  parent = "class_SlicedString__parent__String", slice_start = "class_SlicedString__offset__SMI",
  actual = "class_ThinString__actual__String",
}
local FUNCTION_TYPES = 17 -- plain functions, and the kinds of constructors

---@param binary xperf.RuntimeBinary
---@param names string
---@return integer?
local function constant(binary, names)
  for name in names:gmatch("%S+") do
    local address = binary:symbol("v8dbg_" .. name)
    -- A zero takes no room in the file.
    local value = address and (binary:number(address, 4) or 0)
    if value then return value < 2 ^ 31 and value or value - 2 ^ 32 end
  end
end

---Writes the walk.
---@class node.Reader
---@field w xperf.Walk
---@field at table<string, integer>
local Reader = {}
Reader.__index = Reader

function Reader:field(object, offset, size) return self.w:try_read(object + (offset - TAG), size) end

---A small integer lies in the upper half of its word.
function Reader:integer(object, offset) return self:field(object, offset + 4, 4) end

---It is 0, which is a string's, for what is no object or is being moved.
function Reader:type_of(object) return self:field(self:field(object, 0), self.at.type, 2) end

---Does what `body` does if a value is one of `count` from `first` on.
function Reader:when_among(value, first, count, body) self.w:when(value - first, "<", count, body) end

---Adds a string's pieces, each as its width and its bytes. What is no string has none.
---@param text xperf.WalkValue A variable, which is used up.
function Reader:add_text(text)
  local w, at = self.w, self.at
  local rest, start, length = w:variable(0), w:variable(0), w:variable(0)
  local function give_up()
    w:number(UNREADABLE)
    w:leave()
  end
  w:loop_while(text, ">", 0, function()
    local map = self:field(text, 0)
    w:when(w:masked(map, TAG), "==", 0, give_up)
    local kind = self:field(map, at.type, 2)
    w:when(kind, ">=", at.not_string, function() w:leave() end)
    local shape = w:masked(kind, at.shape_mask)
    w:when(length, "==", 0, function() length:set(self:field(text, at.length, 4)) end)
    w:when(shape, "==", at.flat, function()
      local width = w:variable(2)
      w:when(w:masked(kind, at.one_byte), "~=", 0, function() width:set(1) end)
      w:when(length, ">", LONGEST_TEXT, function() length:set(LONGEST_TEXT) end)
      w:number(width)
      w:bytes(text + start * width + (at.text - TAG), length * width)
      text:set(rest)
      for _, variable in ipairs({ rest, start, length }) do variable:set(0) end
    end, function()
      w:when(shape, "==", at.joined, function()
        local second = self:field(text, at.second)
        w:when(self:field(second, at.length, 4), "~=", 0, function()
          w:when(rest, "~=", 0, give_up)
          rest:set(second)
          length:set(0)
        end)
      end, function()
        w:when(shape, "==", at.sliced, function() start:set(self:integer(text, at.slice_start)) end, function()
          w:when(shape, "~=", at.thin, give_up)
        end)
      end)
      text:set(self:field(text, at.first))
    end)
  end)
  w:number(END_OF_TEXT)
end

---Adds a function's name, and its file and its start. For lack of a name it has V8's guess, as from `a.b = ...`.
function Reader:add_names(scope, script)
  local w, at = self.w, self.at
  -- The names come after two words for each local, or one and a table of them all.
  local locals = self:integer(scope, WORD * (1 + at.local_count))
  local words = w:variable(locals + 1)
  w:when(locals, "<", MOST_LISTED_LOCALS, function() words:set(locals * 2) end)
  local names = scope + words * WORD + WORD * (1 + at.locals)
  local text, file = w:variable(self:field(names, 0)), w:variable(0)
  w:when(self:field(text, at.length, 4), "==", 0, function() text:set(self:field(names, 2 * WORD)) end)
  w:when(self:type_of(script), "==", at.script_type, function() file:set(self:field(script, at.script_name)) end)
  local left = w:variable(2)
  w:loop_while(left, ">", 0, function()
    self:add_text(text)
    text:set(file)
    left:set(left - 1)
  end)
  -- Where the function starts in its source has moved from after the names to before the locals.
  local comes_first = at.locals > at.local_count + 1
  w:number(comes_first and self:integer(scope, WORD * (2 + at.local_count)) or self:integer(names, 3 * WORD))
end

---Other frames have a small integer in the context's place, or are C++ and have anything. Built-in functions have no
---scope, and already have names as native code.
function Reader:add_if_javascript(frame)
  local w, at = self.w, self.at
  local slot = w:structure(frame, ARGUMENT_COUNT, at.func, at.context)
  local context, func = slot(at.context), slot(at.func)
  w:when(w:masked(w:masked(context, func), TAG), "==", TAG, function()
    w:when(slot(ARGUMENT_COUNT, 4), "<", MOST_ARGUMENTS, function()
      self:when_among(self:type_of(func), at.first_function, FUNCTION_TYPES, function()
        self:when_among(self:type_of(context), at.first_context, at.last_context - at.first_context + 1, function()
          local shared = self:field(func, at.shared)
          local scope = self:field(shared, at.scope)
          w:when(self:type_of(scope), "==", at.scope_type, function()
            self:add_names(scope, self:field(shared, at.script))
            w:frame()
            w:own_frame(frame)
          end)
        end)
      end)
    end)
  end)
end

---The C library and hand-written code use the register for other things. Then the innermost frame pointer is the first
---word on the stack from which a chain leads. Earlier calls leave pieces of chains, so it has to lead as far as the
---thread's last one did.
function Reader:first_frame()
  local w = self.w
  local frame, searched, reach = w:variable(w.frame_pointer), w:variable(w.stack_pointer), w:variable(w.remembered)
  local needed = w:variable(LINKS_FROM_REGISTER)
  w.remembered:set(0)
  w:loop_while(searched - w.stack_pointer, "<", LONGEST_SEARCH, function()
    local link, below, links = w:variable(frame), w:variable(w.stack_pointer), w:variable(0)
    w:loop_while(link - below, "<", LARGEST_FRAME, function()
      -- Beside a frame pointer lies a return address, which is neither small nor on the stack.
      local caller = w:try_read(link + WORD)
      w:when(caller, "<", LARGEST_FRAME, function() w:leave() end)
      w:when(caller - w.stack_pointer, "<", LARGEST_FRAME, function() w:leave() end)
      links:set(links + 1)
      below:set(link + 2 * WORD)
      link:set(w:try_read(link))
    end)
    w:when(links, ">=", needed, function()
      w:when(below, ">=", reach, function()
        w.remembered:set(below)
        w:leave()
      end)
    end)
    -- A thread's own data lies above its stack.
    w:when(searched, "==", w.thread_pointer, function() w:stop() end)
    needed:set(LINKS_FROM_STACK)
    frame:set(searched)
    searched:set(searched + WORD)
  end)
  return frame
end

function Reader:walk()
  local w = self.w
  local frame, below = self:first_frame(), w:variable(w.stack_pointer)
  w:loop_while(frame - below, "<", LARGEST_FRAME, function()
    local next_frame = w:try_read(frame)
    w:when(next_frame, "==", 0, function() w:leave() end)
    self:add_if_javascript(frame)
    below:set(frame + 2 * WORD)
    frame:set(next_frame)
  end)
end

local function utf8_of(code)
  if code < 0x80 then return string.char(code) end
  local last = string.char(0x80 + code % 64)
  if code < 0x800 then return string.char(0xc0 + math.floor(code / 64)) .. last end
  local middle = string.char(0x80 + math.floor(code / 64) % 64)
  if code < 0x10000 then return string.char(0xe0 + math.floor(code / 4096)) .. middle .. last end
  return string.char(0xf0 + math.floor(code / 2 ^ 18), 0x80 + math.floor(code / 4096) % 64) .. middle .. last
end

---From Latin-1 or UTF-16.
local function decoded(bytes, width)
  if width == 1 then return (bytes:gsub("[\128-\255]", function(char) return utf8_of(char:byte()) end)) end
  local high
  return (bytes:gsub("(.)(.)", function(low_byte, high_byte)
    local code, pending = low_byte:byte() + 256 * high_byte:byte(), high
    high = code >= 0xd800 and code < 0xdc00 and code or nil
    if code < 0xd800 or code >= 0xe000 then return utf8_of(code) end
    return pending and not high and utf8_of(0x10000 + (pending - 0xd800) * 1024 + code - 0xdc00) or ""
  end))
end

local function name(...)
  local fields, texts, text = { ... }, {}, ""
  for i, field in ipairs(fields) do
    if field == END_OF_TEXT then
      texts[#texts + 1], text = fields[i - 1] ~= UNREADABLE and text, ""
    elseif type(field) == "string" then
      text = text .. decoded(field, fields[i - 1])
    end
  end
  local called, file = texts[1] or "[unknown]", texts[2] or ""
  local start = fields[#fields]
  if called == "" then called = start == 0 and "(top level)" or ("(anonymous at %d)"):format(start) end
  return called, (file:gsub("^file://", ""))
end

return xperf.runtime {
  about = "JavaScript on Node.js 20 to 26",
  exports = "v8dbg_off_fp_function",
  describe = function(binary)
    local major = binary:symbol("_ZN2v88internal7Version6major_E")
    local version = major and binary:number(major, 4) or 0
    local unknown = ("runtimes/node.lua does not know this build of V8 %d; start it with --perf-basic-prof")
      :format(version)
    if version < OLDEST_V8 or version > NEWEST_V8 then return nil, unknown end
    local at = {}
    for key, names in pairs(CONSTANTS) do
      at[key] = constant(binary, names)
      if not at[key] then return nil, unknown end
    end
    local has_whole_pointers = at.smi_shift == 31
    if not has_whole_pointers or at.parent ~= at.first or at.actual ~= at.first then return nil, unknown end
    return { walk = function(w) setmetatable({ w = w, at = at }, Reader):walk() end, name = name }
  end,
}
