-- Ruby's own interpreter. The offsets are those of vm_core.h, on 64-bit machines.
local xperf = require("xperf")

local LAYOUTS = {
  ["3.1"] = {
    main_ractor = 32, threads = { x86_64 = 304 }, context = 40, thread_id = { 80 },
    frame_size = 64, path = 64, label = 80, lines = 120, line_count = 136, line_index = 144, line_entry_size = 12,
    embedded_text = 16, has_length_in_flags = true,
  },
}
local CONTEXT = { stack = 0, stack_size = 8, frame = 16 }
local FRAME = { pc = 0, code = 16, locals = 32 }
local BODY, BODY_SIZE, BODY_INSTRUCTIONS = 16, 4, 8
local TEXT_LENGTH, TEXT_POINTER, ARRAY_ITEMS, ARRAY_POINTER = 16, 24, 16, 32
local TYPE_MASK, TYPE_STRING, TEXT_IS_APART, ARRAY_IS_EMBEDDED = 0x1f, 5, 0x2000, 0x2000
local FRAME_KIND, DUMMY_FRAME, C_FRAME, ENTERS_EVALUATOR = 0x7fff0001, 0x79990001, 0x80, 0x20
-- The index from a position in the bytecode to its line: 54 positions in words of nine, then blocks of 512.
local DIRECT_POSITIONS, DIRECT_SIZE, BLOCK_POSITIONS, BLOCK_SIZE = 54, 48, 512, 80

---The current thread. It ends the walk if that is none of Ruby's.
---@param w xperf.Walk
---@param at table
---@param threads_at integer
---@return xperf.WalkValue
local function find_thread(w, at, threads_at)
  local function distance(thread)
    local id = thread
    for _, offset in ipairs(at.thread_id) do id = w:try_read(id + offset) end
    return w.thread_pointer - id
  end
  local vm = w:read(w:symbol("ruby_current_vm_ptr"))
  w:when(vm, "==", 0, function() w:stop() end)
  -- Ruby keeps the native threads of those that have ended for reuse, so it is only the list that tells.
  local head = w:try_read(vm + at.main_ractor) + threads_at
  local thread = w:variable(w:try_read(head))
  w:loop_while(thread, "~=", 0, function()
    w:when(thread, "==", head, function() w:stop() end)
    w:when(distance(thread), "<", 4096, function() w:leave() end)
    thread:set(w:read(thread))
  end)
  w:when(thread, "==", 0, function() w:stop() end)
  return thread
end

---@param w xperf.Walk
---@param at table
---@param text xperf.WalkValue
local function add_text(w, at, text)
  local flags = w:read(text)
  w:when(w:masked(flags, TYPE_MASK), "~=", TYPE_STRING, function() w:fail() end)
  w:when(w:masked(flags, TEXT_IS_APART), "~=", 0, function()
    w:bytes(w:read(text + TEXT_POINTER), w:read(text + TEXT_LENGTH))
  end, function()
    local length = at.has_length_in_flags and w:masked(w:shifted(flags, 14), 31) or w:read(text + TEXT_LENGTH)
    w:bytes(text + at.embedded_text, length)
  end)
end

---A path is a string, or an array of the path as it was given and the real one.
---@param w xperf.Walk
---@param at table
---@param given xperf.WalkValue
local function add_path(w, at, given)
  local path, flags = w:variable(given), w:read(given)
  w:when(w:masked(flags, TYPE_MASK), "~=", TYPE_STRING, function()
    w:when(w:masked(flags, ARRAY_IS_EMBEDDED), "~=", 0, function() path:set(w:read(given + ARRAY_ITEMS)) end,
      function() path:set(w:read(w:read(given + ARRAY_POINTER))) end)
  end)
  add_text(w, at, path)
end

---@param w xperf.Walk
---@param at table
---@param body xperf.WalkValue
local function add_lines(w, at, body)
  local positions, index = w:read(body + BODY_SIZE, 4), w:read(body + at.line_index)
  local size = w:variable(w:shifted((positions + 8) * 57, 9) * 8) -- that is a division by 9
  w:when(positions, ">=", DIRECT_POSITIONS, function()
    size:set(w:shifted(positions + (BLOCK_POSITIONS - 1 - DIRECT_POSITIONS), 9) * BLOCK_SIZE + DIRECT_SIZE)
  end)
  w:when(index, "==", 0, function() size:set(0) end)
  w:bytes(w:read(body + at.lines), w:read(body + at.line_count, 4) * at.line_entry_size)
  w:bytes(index, size)
end

---@param w xperf.Walk
---@param at table
---@param frame xperf.WalkValue
local function add_frame(w, at, frame)
  local pc = w:read(frame + FRAME.pc)
  w:when(pc, "~=", 0, function()
    local flags = w:read(w:read(frame + FRAME.locals))
    w:when(w:masked(flags, C_FRAME), "==", 0, function()
      w:when(w:masked(flags, FRAME_KIND), "~=", DUMMY_FRAME, function()
        local body = w:read(w:read(frame + FRAME.code) + BODY)
        add_text(w, at, w:read(body + at.label))
        add_path(w, at, w:read(body + at.path))
        add_lines(w, at, body)
        w:number(w:shifted(pc - w:read(body + BODY_INSTRUCTIONS), 3))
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
  about = "Ruby 3.1",
  exports = "ruby_version",
  describe = function(binary)
    local version = (binary:bytes(assert(binary:symbol("ruby_version")), 4) or ""):match("^%d+%.%d+")
    local at = LAYOUTS[version]
    local threads_at = at and at.threads[binary.arch]
    if not threads_at then
      return nil, ("runtimes/ruby.lua does not know Ruby %s on %s"):format(version or "?", binary.arch)
    end
    return {
      evaluators = { "rb_vm_exec", "vm_exec" },
      walk = function(w)
        local context = w:read(find_thread(w, at, threads_at) + at.context)
        local frame = w:variable(w:read(context + CONTEXT.frame))
        local stack_end = w:read(context + CONTEXT.stack_size) * 8 + w:read(context + CONTEXT.stack)
        w:when(frame, "==", 0, function() w:stop() end)
        w:loop_while(frame, "<", stack_end, function()
          add_frame(w, at, frame)
          frame:set(frame + at.frame_size)
        end)
      end,
      name = function(label, path, lines, index, next_position)
        local entry = math.max(entries_up_to(index, math.max(next_position - 1, 0)) - 1, 0)
        return label, path, (bits_of(lines, 8 * at.line_entry_size * entry, 32))
      end,
    }
  end,
}
