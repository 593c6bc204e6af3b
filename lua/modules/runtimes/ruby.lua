-- Ruby's own interpreter. The offsets are those of vm_core.h, on 64-bit machines.
local xperf = require("xperf")

-- `thread_id` is a path of offsets from a thread. `lines` lies in the body of an instruction sequence.
local SINCE_3_3 = { context = 48, thread_id = { 40, 16 }, frame_size = 56, lines = 112, embedded_text = 24 }
local LAYOUTS = {
  ["3.1"] = { context = 40, thread_id = { 80 }, frame_size = 64, lines = 120, embedded_text = 16, packs_length = true },
  ["3.2"] = { context = 48, thread_id = { 40, 8 }, frame_size = 64, lines = 112, embedded_text = 24 },
  ["3.3"] = SINCE_3_3, ["3.4"] = SINCE_3_3, ["4.0"] = SINCE_3_3,
}
local MAIN_THREAD = 40 -- in the VM
local CONTEXT = { stack = 0, stack_size = 8, frame = 16 }
local FRAME = { pc = 0, code = 16, locals = 32 }
local BODY, BODY_SIZE, BODY_INSTRUCTIONS, BODY_PATH, BODY_LABEL = 16, 4, 8, 64, 80
local LINE_COUNT, LINE_INDEX, LINE_ENTRY_SIZE = 16, 24, 12 -- the first two follow `lines`
local TEXT_LENGTH, TEXT_POINTER, ARRAY_ITEMS, ARRAY_POINTER = 16, 24, 16, 32
local TYPE_MASK, TYPE_STRING, TEXT_IS_APART, ARRAY_IS_EMBEDDED = 0x1f, 5, 0x2000, 0x2000
local FRAME_KIND, DUMMY_FRAME, C_FRAME, ENTERS_EVALUATOR = 0x7fff0001, 0x79990001, 0x80, 0x20
-- The index from a position in the bytecode to its line: 54 positions in words of nine, then blocks of 512.
local DIRECT_POSITIONS, DIRECT_SIZE, BLOCK_POSITIONS, BLOCK_SIZE = 54, 48, 512, 80

---The current thread, from the ring of the main ractor's. It ends the walk if that is none of them.
---@param w xperf.Walk
---@param at table
---@return xperf.WalkValue
local function find_thread(w, at)
  local main = w:try_read(w:read(w:symbol("ruby_current_vm_ptr")) + MAIN_THREAD)
  local thread = w:variable(main)
  w:loop_while(thread, "~=", 0, function()
    local id = thread
    for _, offset in ipairs(at.thread_id) do id = w:try_read(id + offset) end
    w:when(w.thread_pointer - id, "<", 4096, function() w:leave() end)
    thread:set(w:read(thread))
    w:when(thread, "==", main, function() w:stop() end)
  end)
  w:when(thread, "==", 0, function() w:stop() end)
  return thread
end

---@param w xperf.Walk
---@param at table
---@param address xperf.WalkValue
local function add_text(w, at, address)
  local text = w:structure(address, 0, TEXT_POINTER)
  w:when(w:masked(text(0), TYPE_MASK), "~=", TYPE_STRING, function() w:fail() end)
  w:when(w:masked(text(0), TEXT_IS_APART), "~=", 0, function() w:bytes(text(TEXT_POINTER), text(TEXT_LENGTH)) end,
    function()
      w:bytes(address + at.embedded_text, at.packs_length and w:masked(w:shifted(text(0), 14), 31) or text(TEXT_LENGTH))
    end)
end

---A path is a string, or an array of the path as it was given and the real one.
---@param w xperf.Walk
---@param at table
---@param given xperf.WalkValue
local function add_path(w, at, given)
  local path, array = w:variable(given), w:structure(given, 0, ARRAY_POINTER)
  w:when(w:masked(array(0), TYPE_MASK), "~=", TYPE_STRING, function()
    w:when(w:masked(array(0), ARRAY_IS_EMBEDDED), "~=", 0, function() path:set(array(ARRAY_ITEMS)) end,
      function() path:set(w:read(array(ARRAY_POINTER))) end)
  end)
  add_text(w, at, path)
end

---@param w xperf.Walk
---@param at table
---@param body xperf.WalkFields
local function add_lines(w, at, body)
  local positions, index = body(BODY_SIZE, 4), body(at.lines + LINE_INDEX)
  local size = w:variable(w:shifted((positions + 8) * 57, 9) * 8) -- that is a division by 9
  w:when(positions, ">=", DIRECT_POSITIONS, function()
    size:set(w:shifted(positions + (BLOCK_POSITIONS - 1 - DIRECT_POSITIONS), 9) * BLOCK_SIZE + DIRECT_SIZE)
  end)
  w:when(index, "==", 0, function() size:set(0) end)
  w:bytes(body(at.lines), body(at.lines + LINE_COUNT, 4) * LINE_ENTRY_SIZE)
  w:bytes(index, size)
end

---@param w xperf.Walk
---@param at table
---@param frame xperf.WalkFields
local function add_frame(w, at, frame)
  w:when(frame(FRAME.pc), "~=", 0, function()
    local flags = w:read(frame(FRAME.locals))
    w:when(w:masked(flags, C_FRAME), "==", 0, function()
      w:when(w:masked(flags, FRAME_KIND), "~=", DUMMY_FRAME, function()
        local body = w:structure(w:read(frame(FRAME.code) + BODY), BODY_SIZE, at.lines + LINE_INDEX)
        add_text(w, at, body(BODY_LABEL))
        add_path(w, at, body(BODY_PATH))
        add_lines(w, at, body)
        w:number(w:shifted(frame(FRAME.pc) - body(BODY_INSTRUCTIONS), 3))
        w:frame()
        w:when(w:masked(flags, ENTERS_EVALUATOR), "~=", 0, function() w:run_in_evaluator() end)
      end)
    end)
  end)
end

---@param bytes string
---@param first integer A bit's number, from 0.
---@param count integer
---@return integer number
---@return integer ones
local function bits_of(bytes, first, count)
  local number, ones = 0, 0
  for i = first + count - 1, first, -1 do
    local one = math.floor((bytes:byte(math.floor(i / 8) + 1) or 0) / 2 ^ (i % 8)) % 2
    number, ones = number * 2 + one, ones + one
  end
  return number, ones
end

---@param index string
---@param position integer
---@return integer count How many entries of the table of lines begin at or before the position.
local function entries_up_to(index, position)
  if position < DIRECT_POSITIONS then return (bits_of(index, 64 * math.floor(position / 9) + 7 * (position % 9), 7)) end
  position = position - DIRECT_POSITIONS
  local block = 8 * (DIRECT_SIZE + BLOCK_SIZE * math.floor(position / BLOCK_POSITIONS))
  return bits_of(index, block, 32) + select(2, bits_of(index, block + 128, position % BLOCK_POSITIONS + 1))
end

return xperf.runtime {
  about = "Ruby 3.1 to 4.0",
  exports = "ruby_version",
  describe = function(binary)
    local version = (binary:bytes(assert(binary:symbol("ruby_version")), 4) or ""):match("^%d+%.%d+")
    local at = LAYOUTS[version]
    if not at then return nil, "runtimes/ruby.lua does not know Ruby " .. (version or "of this version") end
    if not binary:symbol("ruby_current_vm_ptr") then return nil, "it is stripped of what leads to Ruby's threads" end
    return {
      evaluators = { "rb_vm_exec", "vm_exec" },
      walk = function(w)
        local context = w:read(find_thread(w, at) + at.context)
        local frame = w:variable(w:read(context + CONTEXT.frame))
        local stack_end = w:read(context + CONTEXT.stack_size) * 8 + w:read(context + CONTEXT.stack)
        w:when(frame, "==", 0, function() w:stop() end)
        w:loop_while(frame, "<", stack_end, function()
          add_frame(w, at, w:structure(frame, FRAME.pc, FRAME.locals))
          frame:set(frame + at.frame_size)
        end)
      end,
      name = function(label, path, lines, index, next_position)
        local entry = math.max(entries_up_to(index, math.max(next_position - 1, 0)) - 1, 0)
        return label, path, (bits_of(lines, 8 * LINE_ENTRY_SIZE * entry, 32))
      end,
    }
  end,
}
