---Compiles an argument into a field, and the steps that fetch it.
local fail = require("xperf.fail")
local steps = require("xperf.probe.steps")
local suggest = require("xperf.suggest")

local values = {}

---Part of a value that is not in memory, such as what one register holds of it.
---@alias xperf.Piece {offset: integer, size: integer, value: xperf.Steps}

---Something that an expression stands for. It lies at an `address`, or in `pieces`.
---@class xperf.ProbeValue
---@field type? xperf.DebugType
---@field address? xperf.Steps
---@field pieces? xperf.Piece[]
---@field bits? {first: integer, count: integer} Of a bit field.
---@field lies_in_kernel? boolean
---@field points_to_kernel? boolean
---@field has_counted_strings? boolean As in Go and Rust, a string is a pointer and then a length.
---@field strings_end? xperf.Steps It is a list of strings that lie end to end, up to here.

---@class xperf.ProbeScope
---@field word integer The size of a pointer.
---@field find fun(name: string, typed: boolean): xperf.ProbeValue `typed` says that its type would be of use.

---@class xperf.FetchedField
---@field name string
---@field fetch "number"|"string"|"counted_string"|"string_list"|"packed_list"|"file_string"
---@field size integer
---@field is_signed? boolean
---@field is_pointer? boolean
---@field in_kernel? boolean
---@field offset? integer In the payload.

local DEEPEST_MEMBER = 16

-- Structs that hold a pointer to text and its length.
local STRING_TYPES =
  { "^string$", "^%[%]uint8$", "^&str$", "^&mut str$", "^&%[u8%]$", "^String$", "^basic_string<char,",
  "^basic_string_view<char," }
local LENGTH_NAMES = {
  len = true, length = true, _M_len = true, _M_string_length = true, __size = true, __size_ = true,
}

---@param value xperf.Steps
---@param size integer
---@param type? xperf.DebugType
---@return xperf.ProbeValue
function values.of(value, size, type)
  return { pieces = { { offset = 0, size = size, value = value } }, type = type }
end

---@param value xperf.ProbeValue
---@param offset integer
---@param size integer
---@return xperf.Steps # Its bits above that size may be anything.
local function load(value, offset, size)
  if value.address then return steps.read(value.address, offset, size, value.lies_in_kernel) end
  for _, piece in ipairs(assert(value.pieces)) do
    if offset >= piece.offset and offset < piece.offset + piece.size then
      return steps.apply(piece.value, "shift_right", 8 * (offset - piece.offset))
    end
  end
  return fail("it is not at hand here: it is optimised away, or in a floating-point register")
end

---@param type xperf.DebugType
---@return string
local function listed_members(type)
  local names = {}
  for _, member in ipairs(assert(type.members)()) do names[#names + 1] = member.name end
  return table.concat(names, ", ", 1, math.min(#names, 12))
end

---@param value xperf.ProbeValue
---@param size integer What to take of a value that has no type.
---@param is_signed? boolean Likewise.
---@return xperf.Steps
local function number_of(value, size, is_signed)
  local type = value.type
  if type and type.kind == "struct" then fail("it is a struct; name one of its members: %s", listed_members(type)) end
  if type and type.kind == "array" then fail("it is an array; name one of its elements, as in [0]") end
  if type and type.kind == "void" then fail("it has no value") end
  if type then size, is_signed = math.min(type.size, 8), type.is_signed end
  local bits = value.bits or { first = 0, count = 8 * size }
  local loaded = load(value, 0, math.min(math.ceil((bits.first + bits.count) / 8), 8))
  if value.address and not value.bits and not is_signed then return loaded end
  return steps.bits(loaded, bits.first, bits.count, is_signed)
end

---@param value xperf.ProbeValue
---@param offset integer
---@param type? xperf.DebugType
---@return xperf.ProbeValue
local function part_of(value, offset, type)
  local part = {
    type = type, lies_in_kernel = value.lies_in_kernel, points_to_kernel = value.points_to_kernel,
    has_counted_strings = value.has_counted_strings,
    address = value.address and steps.apply(value.address, "add", offset),
  }
  for i, piece in ipairs(value.pieces or {}) do
    part.pieces = part.pieces or {}
    part.pieces[i] = { offset = piece.offset - offset, size = piece.size, value = piece.value }
  end
  part.pieces = part.pieces or not part.address and {} or nil
  return part
end

---@param pointer xperf.ProbeValue
---@param scope xperf.ProbeScope
---@return xperf.ProbeValue
local function target_of(pointer, scope)
  local type = pointer.type and pointer.type.kind == "pointer" and pointer.type.target() or nil
  return {
    address = number_of(pointer, scope.word), type = type and type.kind ~= "void" and type or nil,
    lies_in_kernel = pointer.points_to_kernel, points_to_kernel = pointer.points_to_kernel,
    has_counted_strings = pointer.has_counted_strings,
  }
end

---Visits a struct's members, and those of its bases and anonymous members.
---@param type xperf.DebugType
---@param visit fun(member: xperf.DebugMember, bit_offset: integer)
---@param start? integer
---@param depth? integer
local function each_member(type, visit, start, depth)
  for _, member in ipairs(assert(type.members)()) do
    local at = (start or 0) + member.bit_offset
    if member.name then
      visit(member, at)
    elseif member.type.kind == "struct" and (depth or 0) < DEEPEST_MEMBER then
      each_member(member.type, visit, at, (depth or 0) + 1)
    end
  end
end

---@param value xperf.ProbeValue
---@param name string
---@param scope xperf.ProbeScope
---@return xperf.ProbeValue
local function member_of(value, name, scope)
  for _ = 1, 2 do -- a reference to a pointer is written like the pointer
    if value.type and value.type.kind == "pointer" then value = target_of(value, scope) end
  end
  local type = value.type or fail("its type is not known, so it has no member '%s'; name a parameter from the debug "
    .. "info, or give an offset, as in *(arg1+8):u32", name)
  if type.kind ~= "struct" then fail("it is not a struct, so it has no member '%s'", name) end
  local known, found = {}, nil
  each_member(type, function(member, at)
    known[#known + 1] = member.name
    -- Rust names a tuple's members __0, __1 and so on.
    if member.name ~= name and member.name ~= "__" .. name then return end
    found = part_of(value, math.floor(at / 8), member.type)
    found.bits = member.bit_size and { first = at % 8, count = member.bit_size }
  end)
  if not known[1] then fail("the debug info has no members of %s", type.name or "that struct") end
  return found or fail("%s: %s", type.name or "the struct", suggest.unknown("member", name, known))
end

---@param value xperf.ProbeValue
---@param index integer
---@param scope xperf.ProbeScope
---@return xperf.ProbeValue
local function element_of(value, index, scope)
  local type = value.type
  if type and type.kind == "array" then
    local element = type.target()
    if index < 0 or type.size > 0 and index * element.size >= type.size then
      fail("its elements are numbered 0 to %d", type.size / element.size - 1)
    end
    return part_of(value, index * element.size, element)
  end
  local first = target_of(value, scope)
  return part_of(first, index * (first.type and first.type.size or scope.word), first.type)
end

---@param expression xperf.Expression
---@param scope xperf.ProbeScope
---@param typed boolean
---@return xperf.ProbeValue
local function evaluate(expression, scope, typed)
  local op = expression.op
  if op == "name" then return scope.find(expression.name, typed) end
  if op == "number" then return values.of(steps.constant(expression.number), 8) end
  local value = evaluate(expression.of, scope, op == "member" or op ~= "add" and op ~= "multiply" and typed)
  if op == "member" then return member_of(value, expression.name, scope) end
  if op == "index" then return element_of(value, expression.number, scope) end
  if op == "read" then return target_of(value, scope) end
  if op == "multiply" then
    local factor = number_of(evaluate(expression.by, scope, false), scope.word)
    if not steps.is_simple(factor) then fail("only the first factor can be a product itself") end
    return values.of(steps.combine(factor, "multiply", number_of(value, scope.word)), 8)
  end
  local sum = values.of(steps.apply(number_of(value, scope.word), "add", expression.number), 8)
  sum.points_to_kernel, sum.has_counted_strings = value.points_to_kernel, value.has_counted_strings
  return sum
end

---@param type? xperf.DebugType
---@return boolean
local function is_string_struct(type)
  for _, pattern in ipairs(type and type.kind == "struct" and type.name and STRING_TYPES or {}) do
    if assert(type).name:find(pattern) then return true end
  end
  return false
end

---@param type? xperf.DebugType
---@return boolean
local function is_string(type)
  local target = type and (type.kind == "pointer" or type.kind == "array") and type.target()
  return is_string_struct(type) or target and (target.is_character
    or type.kind == "pointer" and is_string_struct(target))
    or false
end

---@param value xperf.ProbeValue A string's struct.
---@param found {pointer: xperf.ProbeValue?, length: xperf.ProbeValue?}
---@param depth integer
local function find_pointer_and_length(value, found, depth)
  each_member(value.type, function(member, at)
    local part = part_of(value, at / 8, member.type)
    if member.type.kind == "pointer" then
      found.pointer = found.pointer or part
    elseif LENGTH_NAMES[member.name] then
      found.length = found.length or part
    elseif member.type.kind == "struct" and depth < DEEPEST_MEMBER then
      find_pointer_and_length(part, found, depth + 1)
    end
  end)
end

---@param value xperf.ProbeValue
---@param scope xperf.ProbeScope
---@return xperf.Steps pointer
---@return xperf.Steps? length
---@return boolean? in_kernel
local function string_of(value, scope)
  local type, word = value.type, scope.word
  if type and type.kind == "pointer" and is_string_struct(type.target()) then
    return string_of(target_of(value, scope), scope)
  end
  if is_string_struct(type) then
    local found = {}
    find_pointer_and_length(value, found, 0)
    if not (found.pointer and found.length) then
      fail("this library's kind of string is not known; name its members")
    end
    return number_of(found.pointer, word), number_of(found.length, word)
  end
  if type and type.kind == "array" then
    return value.address or fail("it is an array in registers"), type.size > 0 and steps.constant(type.size) or nil,
      value.lies_in_kernel
  end
  if type and type.kind == "integer" and type.size < word then fail("it is a number, not a string") end
  local length = not type and value.has_counted_strings and number_of(part_of(value, word), word) or nil
  return number_of(value, word), length, value.points_to_kernel
end

---@param argument xperf.Argument
---@param value xperf.ProbeValue
---@param scope xperf.ProbeScope
---@return xperf.FetchedField
---@return xperf.Steps
local function compile_string(argument, value, scope)
  if argument.length then value.has_counted_strings = nil end
  local pointer, length, in_kernel = string_of(value, scope)
  if argument.length then length = number_of(evaluate(argument.length, scope, false), scope.word) end
  if length and not steps.is_simple(pointer) then fail("a string at such an address cannot be given a length") end
  return { name = argument.name, fetch = length and "counted_string" or "string", size = 4, in_kernel = in_kernel },
    length and steps.join(length, steps.SWAP, pointer) or pointer
end

---@param argument xperf.Argument
---@param value xperf.ProbeValue
---@param scope xperf.ProbeScope
---@return xperf.FetchedField
---@return xperf.Steps
local function compile_number(argument, value, scope)
  local sign, bits = (argument.type or ""):match("^([us])(%d+)$")
  local type = value.type
  if type and type.kind == "float" and not sign then
    fail("it is a floating-point number, which fields cannot hold; :u%d gives its bits", 8 * type.size)
  end
  local field = {
    name = argument.name, fetch = "number", size = sign and bits / 8 or type and math.min(type.size, 8) or scope.word,
    is_signed = sign == "s" or not sign and type and type.is_signed,
    is_pointer = not sign and type and type.kind == "pointer",
  }
  return field, number_of(value, field.size, field.is_signed)
end

---@param argument xperf.Argument
---@param scope xperf.ProbeScope
---@return xperf.FetchedField field
---@return xperf.Steps steps
function values.compile(argument, scope)
  local value, type = evaluate(argument.value, scope, not argument.type or argument.type == "string"), argument.type
  if value.strings_end then
    if type and type ~= "string[]" then fail("it is a list of strings") end
    local start = assert(value.address)
    return { name = argument.name, fetch = "packed_list", size = scope.word },
      steps.join(steps.combine(value.strings_end, "subtract", start), steps.SWAP, start)
  end
  if type == "file" then
    return { name = argument.name, fetch = "file_string", size = 4, in_kernel = true }, number_of(value, 4)
  end
  if type == "string[]" then
    return { name = argument.name, fetch = "string_list", size = scope.word }, number_of(value, scope.word)
  end
  if type == "string" or not type and is_string(value.type) then return compile_string(argument, value, scope) end
  return compile_number(argument, value, scope)
end

---@param value xperf.ProbeValue
---@param path string Such as "mm.arg_start".
---@return xperf.Steps
function values.member_number(value, path)
  local scope = { word = 8, find = fail }
  for name in path:gmatch("[^.]+") do value = member_of(value, name, scope) end
  return number_of(value, 8)
end

return values
