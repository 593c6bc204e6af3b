-- CPython 3.10 to 3.15. The offsets are those of its own headers, on 64-bit machines.
local xperf = require("xperf")

-- Until 3.12 a release series has one layout.
local LAYOUTS = {
  [10] = {
    interpreters = 32, next_interpreter = 0, threads = 8, next_thread = 8, thread_id = 176, top_frame = 24,
    c_frame = 48, previous_c_frame = 8, previous = 24, code = 32, last_instruction = 96,
    file = 104, name = 112, lines = 120, first_line = 40, ascii_size = 48, compact_size = 72,
  },
  [11] = {
    interpreters = 40, next_interpreter = 0, threads = 16, next_thread = 8, thread_id = 152, top_frame = 8,
    c_frame = 56, previous_c_frame = 16, previous = 48, code = 32, instruction = 56, is_entry = 68,
    file = 112, name = 128, lines = 136, first_line = 72, bytecode = 184, ascii_size = 48, compact_size = 72,
  },
  [12] = {
    interpreters = 40, next_interpreter = 0, threads = 72, next_thread = 8, thread_id = 136, top_frame = 0,
    c_frame = 56, previous = 8, code = 0, instruction = 56, owner = 70,
    file = 112, name = 128, lines = 136, first_line = 68, bytecode = 192, ascii_size = 40, compact_size = 56,
  },
}
local OBJECTS = { type = 8, bytes_size = 16, bytes = 32, text_length = 16, text_state = 32 }

-- From 3.13 on, _PyRuntime begins with a table of offsets. This is where each lies in it, for 3.13, 3.14 and 3.15.
local PUBLISHED = {
  interpreters = { 40, 40, 40 }, next_interpreter = { 64, 64, 64 }, threads = { 72, 72, 72 },
  next_thread = { 168, 192, 192 }, top_frame = { 184, 208, 208 }, thread_id = { 192, 216, 240 },
  previous = { 232, 256, 320 }, code = { 240, 264, 328 }, instruction = { 248, 272, 336 }, owner = { 264, 288, 352 },
  file = { 280, 320, 384 }, name = { 296, 336, 400 }, lines = { 304, 344, 408 }, first_line = { 312, 352, 416 },
  bytecode = { 344, 384, 448 }, type = { 360, 408, 472 }, bytes_size = { 520, 600, 696 }, bytes = { 528, 608, 704 },
  text_state = { 544, 624, 720 }, text_length = { 552, 632, 728 }, ascii_size = { 560, 640, 736 },
}
local FIRST_PUBLISHED, FREE_THREADED_AT = 13, 16
local FINAL_RELEASE, RELEASE_CANDIDATE = 0xF, 0xC
local OWNED_BY_EVALUATOR = 3 -- from 3.12 on, a frame that lies on the C stack and stands for the evaluator's entry

---@param binary xperf.RuntimeBinary
---@return integer? minor
---@return integer? level Such as FINAL_RELEASE.
local function version_of(binary)
  local at = binary:symbol("Py_Version")
  if at then return binary:number(at + 2, 1), bit.rshift(binary:number(at, 1) --[[@as integer]], 4) end
  -- That symbol came with 3.11, and this one with 3.10.
  return binary:symbol("Py_IsNone") and 10 or nil, FINAL_RELEASE
end

---@param binary xperf.RuntimeBinary
---@param minor integer
---@return table<string, integer>? layout
local function layout_of(binary, minor)
  local layout, runtime = { kind_bit = 2 }, assert(binary:symbol("_PyRuntime"))
  if LAYOUTS[minor] then
    for name, offset in pairs(OBJECTS) do layout[name] = offset end
    for name, offset in pairs(LAYOUTS[minor]) do layout[name] = offset end
    -- A build that traces references has two more words in every object, and so a type's name lies later.
    return not binary:symbol("_Py_ForgetReference") and layout or nil
  end
  local column = minor - FIRST_PUBLISHED + 1
  if not PUBLISHED.threads[column] or binary:bytes(runtime, 8) ~= "xdebugpy" then return nil end
  for name, places in pairs(PUBLISHED) do layout[name] = binary:number(runtime + places[column]) end
  layout.compact_size = layout.ascii_size + 16
  if minor >= 14 and binary:number(runtime + FREE_THREADED_AT) == 1 then layout.kind_bit = 8 end
  return layout
end

---@param w xperf.Walk
---@param at table<string, integer>
---@param thread xperf.WalkValue
---@return xperf.WalkValue
local function top_frame(w, at, thread)
  local holder = at.c_frame and not at.last_instruction and w:try_read(thread + at.c_frame) or thread
  return w:try_read(holder + at.top_frame)
end

---Sets `remembered` to the current thread's state, or ends the walk if the thread runs no Python. A thread may have a
---state in each interpreter, and may give one up and take another.
---@param w xperf.Walk
---@param at table<string, integer>
---@return xperf.WalkValue frame A variable with its innermost frame.
local function find_thread(w, at)
  local frame = w:variable(0)
  local function try(thread)
    w:when(w.thread_pointer - w:try_read(thread + at.thread_id), "<", 4096, function()
      local top = top_frame(w, at, thread)
      w:when(top, "~=", 0, function()
        -- Where frames have owners, a function's is never the last.
        w:when(at.owner and w:try_read(top + at.previous) or 1, "~=", 0, function() frame:set(top) end)
      end)
    end)
  end
  w:when(w.remembered, "~=", 0, function() try(w.remembered) end)
  w:when(frame, "==", 0, function()
    w:each(w:read(w:symbol("_PyRuntime") + at.interpreters), at.next_interpreter, function(interpreter)
      w:each(w:read(interpreter + at.threads), at.next_thread, function(thread)
        try(thread)
        w:when(frame, "~=", 0, function()
          w.remembered:set(thread)
          w:leave()
        end)
      end)
      w:when(frame, "~=", 0, function() w:leave() end)
    end)
    w:when(frame, "==", 0, function() w:stop() end)
  end)
  return frame
end

---Adds a string's field. Unless it is ASCII, two more follow: the size of its characters, and the characters.
---@param w xperf.Walk
---@param at table<string, integer>
---@param text xperf.WalkValue
local function add_text(w, at, text)
  local COMPACT_ASCII, COMPACT = 3 * 8, 8 -- flags, above the three bits of the size
  local field, lowest = w:counted(text, at.text_length, at.ascii_size), 2 ^ at.kind_bit
  w:when(w:masked(field(at.text_state), COMPACT_ASCII * lowest), "~=", COMPACT_ASCII * lowest, function()
    w:when(w:masked(field(at.text_state), COMPACT * lowest), "==", 0, function() w:fail() end)
    local size = w:masked(w:shifted(field(at.text_state), at.kind_bit), 7)
    w:number(size)
    w:bytes(text + at.compact_size, field(at.text_length) * size)
  end)
end

---@param w xperf.Walk
---@param at table<string, integer>
---@param frame xperf.WalkFields
local function add_frame(w, at, frame)
  local address = w:masked(frame(at.code), -4) -- the lowest bits may be a tag
  local code = w:structure(address, at.type, at.name, at.file, at.lines, at.first_line)
  w:when(code(at.type), "~=", w:symbol("PyCode_Type"), function() w:fail() end)
  w:number(code(at.first_line, 4))
  w:number(at.last_instruction and frame(at.last_instruction, 4) * 2 or frame(at.instruction) - (address + at.bytecode))
  w:counted(code(at.lines), at.bytes_size, at.bytes)
  add_text(w, at, code(at.name))
  add_text(w, at, code(at.file))
  w:frame()
end

---Each entry into the evaluator leaves a mark on the C stack, which says where its frames run.
---@param w xperf.Walk
---@param at table<string, integer>
local function walk(w, at)
  local address = find_thread(w, at)
  local c_frame = not at.owner and w:variable(w:read(w.remembered + at.c_frame)) --[[@as xperf.WalkValue]]
  local function leave_evaluator()
    w:run_at(c_frame)
    c_frame:set(w:try_read(c_frame + at.previous_c_frame))
  end
  w:loop_while(address, "~=", 0, function()
    local frame = w:structure(address, at.previous, at.code, at.instruction or at.last_instruction,
      at.owner or at.is_entry or at.code)
    if at.owner then
      w:when(frame(at.owner, 1), ">=", OWNED_BY_EVALUATOR, function() w:run_at(address) end,
        function() add_frame(w, at, frame) end)
    else
      add_frame(w, at, frame)
      w:when(at.is_entry and frame(at.is_entry, 1) or 1, "~=", 0, leave_evaluator)
    end
    address:set(frame(at.previous))
  end)
end

---@param code integer
---@return string
local function utf8_of(code)
  if code < 0x80 then return string.char(code) end
  if code >= 0xDC80 and code <= 0xDCFF then return string.char(code - 0xDC00) end -- a path's undecodable byte
  local bytes, room = "", 0x40
  while code >= room do
    bytes, code, room = string.char(0x80 + code % 0x40) .. bytes, math.floor(code / 0x40), room / 2
  end
  return string.char(0x100 - 2 * room + code) .. bytes
end

---Takes the fields of `add_text` off a list.
---@param fields any[]
---@return string
local function take_text(fields)
  local ascii = table.remove(fields, 1)
  if type(fields[1]) ~= "number" then return ascii end
  local size, bytes = table.remove(fields, 1), table.remove(fields, 1)
  return (bytes:gsub(("."):rep(size), function(character)
    local low, middle, high = character:byte(1, 3)
    return utf8_of(math.min(low + 0x100 * (middle or 0) + 0x10000 * (high or 0), 0x10FFFF))
  end))
end

---3.10 has pairs of bytes: how much bytecode, and how many lines on.
---@param lines string
---@param line integer The first.
---@param offset integer In the bytecode.
---@return integer? line
local function line_by_pairs(lines, line, offset)
  local NO_LINE, covered = 128, 0
  for i = 1, #lines - 1, 2 do
    local size, step = lines:byte(i, i + 1)
    covered = covered + size
    if step ~= NO_LINE then line = line + (step < 128 and step or step - 256) end
    if offset < covered then return line end
  end
end

---Later releases have entries of several forms. Only the first byte of each has its top bit set.
---@param lines string
---@param line integer
---@param offset integer
---@return integer? line
local function line_by_entries(lines, line, offset)
  local FIRST_ONE_LINE, NO_COLUMNS, LONG = 10, 13, 14
  local covered = 0
  for first, rest in lines:gmatch("([\128-\255])([^\128-\255]*)") do
    local form = bit.band(bit.rshift(first:byte(), 3), 15)
    covered = covered + 2 * (bit.band(first:byte(), 7) + 1)
    if form == NO_COLUMNS or form == LONG then
      local number = 0
      for i = 1, #rest do
        number = number + bit.band(rest:byte(i), 63) * 64 ^ (i - 1)
        if rest:byte(i) < 64 then break end
      end
      line = line + (number % 2 == 1 and -1 or 1) * math.floor(number / 2)
    elseif form >= FIRST_ONE_LINE and form < NO_COLUMNS then
      line = line + form - FIRST_ONE_LINE
    end
    if offset < covered then return line end
  end
end

return xperf.runtime {
  about = "CPython 3.10 to 3.15",
  exports = "_PyRuntime",
  describe = function(binary)
    local minor, level = version_of(binary)
    local at = minor and level >= RELEASE_CANDIDATE and layout_of(binary, minor)
    if not at then
      return nil, ("runtimes/python.lua reads the releases of CPython 3.10 to 3.15, and not this %s")
        :format(minor and "build of 3." .. minor or "older one")
    end
    local line_at = minor == 10 and line_by_pairs or line_by_entries
    return {
      evaluators = { "_PyEval_EvalFrameDefault" },
      walk = function(w) walk(w, at) end,
      name = function(first_line, offset, lines, ...)
        local texts = { ... }
        local name = take_text(texts)
        local file = take_text(texts)
        if file == "__init__" then return end -- the interpreter's own frame, around a constructor
        local has_begun = offset >= 0 and offset ~= 2 * 0xFFFFFFFF
        local line = not has_begun and first_line or line_at(lines, first_line, offset)
        return name, file, line
      end,
    }
  end,
}
