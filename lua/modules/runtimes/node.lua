-- Node.js. V8 keeps frame pointers, and every frame of JavaScript holds its function, whether that is being
-- interpreted or has been compiled. Node exports V8's offsets for debuggers, as constants named v8dbg_*.
local xperf = require("xperf")

local WORD, TAG = 8, 1 -- a pointer to an object is its address plus the tag
local SMI = 4          -- a small integer lies in the upper half of its word
local SCOPE_KIND = 15
local ARGUMENT_COUNT, MOST_ARGUMENTS = -24, 65536
local LARGEST_FRAME, LONGEST_SEARCH, LINKS_FROM_REGISTER, LINKS_FROM_STACK = 2 ^ 20, 32768, 6, 8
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
local CONSTRUCTORS = 16 -- their types follow that of plain functions
-- What Node does not export, by ranges of V8's versions: where a scope's flags lie, and the kind that is a function's.
local SCOPES = {
  { from = 1103, to = 1204, scope_flags = 12, function_scope = 2 },
  { from = 1306, to = 1406, scope_flags = 8, function_scope = 4 },
}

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

local function version_part(binary, part)
  local address = binary:symbol(("_ZN2v88internal7Version6%s_E"):format(part))
  return address and binary:number(address, 4) or 0
end

---Writes the walk.
---@class node.Reader
---@field w xperf.Walk
---@field at table<string, integer>
---@field last_function xperf.WalkValue That of the last frame, which a recursive call repeats.
---@field [string] function A finder for each kind of object, as `text_type`.
local Reader = {}
Reader.__index = Reader

function Reader:field(object, offset, size) return self.w:try_read(object + (offset - TAG), size) end

---Several fields of what is known to be an object, in one read.
function Reader:fields(object, ...) return self.w:structure(object - TAG, ...) end

---Repeats what `body` does while a variable is at or above another value, by less than some distance.
function Reader:while_near(variable, from, distance, body)
  local w = self.w
  w:loop_while(variable, ">=", from, function()
    w:when(variable, ">=", from + distance, function() w:leave() end)
    body()
  end)
end

---Gives a function from a map to the type of its objects. Reads are what a walk costs, so it keeps the last answer.
function Reader:type_finder()
  local w = self.w
  local known, kind = w:variable(0), w:variable(0)
  return function(map)
    w:when(map, "~=", known, function()
      known:set(map)
      kind:set(self:field(map, self.at.type, 2))
    end)
    return kind
  end
end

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
    w:when(w:masked(text, TAG), "==", 0, give_up)
    local head = self:fields(text, 0, at.length)
    -- An object that the collector has just moved has its new address in its map's place.
    w:when(w:masked(head(0), TAG), "==", 0, give_up)
    local kind = self.text_type(head(0))
    w:when(kind, ">=", at.not_string, function() w:leave() end)
    local shape = w:masked(kind, at.shape_mask)
    w:when(length, "==", 0, function() length:set(head(at.length, 4)) end)
    w:when(shape, "==", at.flat, function()
      local width = w:variable(2)
      w:when(w:masked(kind, at.one_byte), "~=", 0, function() width:set(1) end)
      w:when(length, ">", LONGEST_TEXT, function() length:set(LONGEST_TEXT) end)
      w:number(width)
      w:bytes(text + start * width + (at.text - TAG), length * width)
      w:when(rest, "==", 0, function() w:leave() end)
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
        w:when(shape, "==", at.sliced, function() start:set(self:field(text, at.slice_start + SMI, 4)) end, function()
          w:when(shape, "~=", at.thin, give_up)
        end)
      end)
      text:set(self:field(text, at.first))
    end)
  end)
  w:number(END_OF_TEXT)
end

---Adds a function's start, its name and its file. For lack of a name it has V8's guess, as from `a.b = ...`.
---@param head xperf.WalkFields The scope's first words.
function Reader:add_names(scope, head, script_address)
  local w, at = self.w, self.at
  local text, file = w:variable(0), w:variable(0)
  w:when(w:masked(head(at.scope_flags, 4), SCOPE_KIND), "==", at.function_scope, function()
    -- The names come after two words for each local, or one and a table of them all.
    local locals = head(WORD * (1 + at.local_count) + SMI, 4)
    local words = w:variable(locals + 1)
    w:when(locals, "<", MOST_LISTED_LOCALS, function() words:set(locals * 2) end)
    local names = self:fields(scope + words * WORD + WORD * (1 + at.locals), 0, 3 * WORD)
    text:set(names(0))
    w:when(self:field(text, at.length, 4), "==", 0, function()
      text:set(names(2 * WORD))
      -- Where it starts in its source has moved from after the names to before the locals.
      local comes_first = at.locals > at.local_count + 1
      w:number(comes_first and head(WORD * (2 + at.local_count) + SMI, 4) or names(3 * WORD + SMI, 4))
    end, function() w:number(0) end)
  end, function() w:number(0) end)
  local script = self:fields(script_address, 0, at.script_name)
  w:when(self.script_type(script(0)), "==", at.script_type, function() file:set(script(at.script_name)) end)
  local left = w:variable(2)
  w:loop_while(left, ">", 0, function()
    self:add_text(text)
    text:set(file)
    left:set(left - 1)
  end)
end

---Other frames have a small integer in the context's place, or are C++ and have anything. Built-in functions have no
---scope, and already have names as native code.
---@param slot xperf.WalkFields
function Reader:add_if_javascript(frame, slot)
  local w, at = self.w, self.at
  local context, func = slot(at.context), slot(at.func)
  local function when_among(value, first, last, body) w:when(value - first, "<=", last - first, body) end
  local function add_new()
    local kind = self.function_type(self:field(func, 0))
    when_among(kind, at.first_function, at.first_function + CONSTRUCTORS, function()
      local shared = self:fields(self:field(func, at.shared), at.scope, at.script)
      local scope = shared(at.scope)
      w:when(w:masked(scope, TAG), "==", TAG, function()
        local head = self:fields(scope, 0, WORD * at.locals)
        w:when(self.scope_type(head(0)), "==", at.scope_type, function()
          self:add_names(scope, head, shared(at.script))
          self.last_function:set(func)
        end)
      end)
    end)
  end
  w:when(w:masked(w:masked(context, func), TAG), "==", TAG, function()
    w:when(slot(ARGUMENT_COUNT, 4), "<", MOST_ARGUMENTS, function()
      when_among(self.context_type(self:field(context, 0)), at.first_context, at.last_context, function()
        w:when(func, "~=", self.last_function, add_new)
        w:when(func, "==", self.last_function, function()
          w:frame()
          w:own_frame(frame)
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
  local frame, searched = w:variable(w.frame_pointer), w:variable(w.stack_pointer)
  local least, enough = w:variable(2), w:variable(LINKS_FROM_REGISTER)
  w:loop_while(searched, "<", w.stack_pointer + LONGEST_SEARCH, function()
    local link, below, links = w:variable(frame), w:variable(w.stack_pointer), w:variable(0)
    self:while_near(link, below, LARGEST_FRAME, function()
      -- Beside a frame pointer lies a return address, which is neither small nor on the stack.
      local caller = w:try_read(link + WORD)
      w:when(caller, "<", LARGEST_FRAME, function() w:leave() end)
      w:when(caller - w.stack_pointer, "<", LARGEST_FRAME, function() w:leave() end)
      links:set(links + 1)
      w:when(links, "==", enough, function() w:leave() end)
      below:set(link + 2 * WORD)
      link:set(w:try_read(link))
    end)
    w:when(links, "==", enough, function() w:leave() end)
    w:when(links, ">=", least, function() w:when(below, ">", w.remembered, function() w:leave() end) end)
    -- A thread's own data lies above its stack.
    w:when(searched, "==", w.thread_pointer, function() w:leave() end)
    least:set(LINKS_FROM_STACK)
    enough:set(-1)
    frame:set(searched)
    searched:set(searched + WORD)
  end)
  return frame
end

function Reader:walk()
  local w = self.w
  local frame, below = self:first_frame(), w:variable(w.stack_pointer)
  for _, kind in ipairs({ "context", "function", "scope", "script", "text" }) do
    self[kind .. "_type"] = self:type_finder()
  end
  self.last_function = w:variable(0)
  w.remembered:set(0)
  self:while_near(frame, below, LARGEST_FRAME, function()
    local slot = w:structure(frame, ARGUMENT_COUNT, 0)
    self:add_if_javascript(frame, slot)
    w:when(slot(0) - frame, "<", LARGEST_FRAME, function() w.remembered:set(frame) end)
    below:set(frame + 2 * WORD)
    frame:set(slot(0))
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

local function name(start, ...)
  local fields, texts, text = { ... }, {}, ""
  for i, field in ipairs(fields) do
    if field == END_OF_TEXT then
      texts[#texts + 1], text = fields[i - 1] ~= UNREADABLE and text, ""
    elseif type(field) == "string" then
      text = text .. decoded(field, fields[i - 1])
    end
  end
  local called, file = texts[1] or "[unknown]", texts[2] or ""
  if called == "" then called = start == 0 and "(top level)" or ("(anonymous at %d)"):format(start) end
  return called, (file:gsub("^file://", ""))
end

return xperf.runtime {
  about = "JavaScript on Node.js 20 to 22, and 24 to 26",
  exports = "v8dbg_off_fp_function",
  describe = function(binary)
    local major, minor = version_part(binary, "major"), version_part(binary, "minor")
    local unknown = ("runtimes/node.lua does not know this build of V8 %d.%d; start it with --perf-basic-prof")
      :format(major, minor)
    local version, at = 100 * major + minor, {}
    for _, known in ipairs(SCOPES) do
      if version >= known.from and version <= known.to then
        at.scope_flags, at.function_scope = known.scope_flags, known.function_scope
      end
    end
    if not at.scope_flags then return nil, unknown end
    for key, names in pairs(CONSTANTS) do
      at[key] = constant(binary, names)
      if not at[key] then return nil, unknown end
    end
    local has_whole_pointers = at.smi_shift == 31
    if not has_whole_pointers or at.parent ~= at.first or at.actual ~= at.first then return nil, unknown end
    return { walk = function(w) setmetatable({ w = w, at = at }, Reader):walk() end, name = name }
  end,
}
