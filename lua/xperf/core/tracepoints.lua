---Tracepoint formats, and the values of their fields in a sample's raw payload.
local bit = require("bit")
local engine = require("xperf.core.reading")
local exact = require("xperf.core.exact")
local ffi = require("ffi")
local C = engine.C

local tracepoints = {}

local KINDS = { [0] = "number", "string", "array", "cpumask", "strings" }
local MOST_NAMES_KEPT, LONGEST_UNROLLED_ARRAY = 4096, 16

---A field's value, or nil if a probe could not read it or the payload is too short. Arrays count from 1, and a CPU
---mask is the array of its CPUs.
---@alias xperf.FieldReader fun(raw: any, size: integer): any

---@class xperf.TraceField
---@field name string
---@field type string As the kernel declares it.
---@field kind "number"|"string"|"array"|"cpumask"|"strings"
---@field common boolean Every tracepoint has it.
---@field description any The `const xp_trace_field *`, for C code that reads it.
---@field tracepoint xperf.Tracepoint
---@field package compiled? xperf.FieldReader
---@field package names table<any, string|false>
---@field package names_kept integer
local Field = {}
Field.__index = Field

---Lua source for the integer at `address`, an expression of type `const uint8_t *`.
---@param description any
---@param address string
---@return string
local function integer_source(description, address)
  local bits, signed = 8 * description.element_size, description.is_signed
  local swapped = description.swap and bits > 8
  local value = ("cast(%s%d, %s)[0]"):format(signed and "int" or "uint", bits, address)
  if bits == 64 then
    return ("%s(%s)"):format(signed and "signed" or "unsigned", swapped and "bswap(" .. value .. ")" or value)
  end
  if not swapped then return value end
  return (signed and "arshift(bswap(%s), %d)" or "(rshift(bswap(%s), %d) %% 2 ^ 32)"):format(value, 32 - bits)
end

---Statements that set `at` and `length` to where the field's bytes lie, or return nil.
---@param description any
---@return string
local function span_source(description)
  local offset, size, placement = description.offset, description.size, description.placement
  local source = ("if size < %d then return nil end "):format(offset + size)
  if description.unread_mask ~= 0 then
    local unread = integer_source({ element_size = 4, swap = description.swap }, "raw + " .. description.unread_at)
    source = source .. ("if size < %d or band(%s, %d) ~= 0 then return nil end ")
      :format(description.unread_at + 4, unread, description.unread_mask)
  end
  if placement == C.XP_TRACE_FIXED then return source .. ("local at, length = %d, %d "):format(offset, size) end
  if placement == C.XP_TRACE_REST then return source .. ("local at, length = %d, size - %d "):format(offset, offset) end
  if size ~= 4 then return "if true then return nil end local at, length " end
  local word = integer_source({ element_size = 4, swap = description.swap }, "raw + " .. offset)
  return source .. ([[
    local word = %s
    local at, length = band(word, 0xffff) + %d, rshift(word, 16)
    if size < at + length or length == %d then return nil end
  ]]):format(word, placement == C.XP_TRACE_REL_LOC and offset + size or 0, description.unread_if_empty and 0 or -1)
end

---@type table<string, fun(description: any): string>
local value_sources = {}

function value_sources.number(description)
  return "return " .. integer_source(description, "raw + at")
end

function value_sources.string()
  return "return string(raw + at, C.strnlen(raw + at, length))"
end

function value_sources.strings()
  return [[
    local items, stop = {}, at + length
    while at < stop do
      items[#items + 1] = string(raw + at, C.strnlen(raw + at, stop - at))
      at = at + #items[#items] + 1
    end
    return items
  ]]
end

function value_sources.array(description)
  local step = description.element_size
  local count = math.floor(description.size / step)
  -- The JIT drops a table that is built without a loop and only indexed, as in `args[1]`.
  if description.placement == C.XP_TRACE_FIXED and count <= LONGEST_UNROLLED_ARRAY then
    local items = {}
    for i = 1, count do items[i] = "(" .. integer_source(description, "raw + at + " .. (i - 1) * step) .. ")" end
    return "return { " .. table.concat(items, ", ") .. " }"
  end
  return ("local items = {} for i = 1, length / %d do items[i] = %s end return items")
    :format(step, integer_source(description, ("raw + at + (i - 1) * %d"):format(step)))
end

function value_sources.cpumask(description)
  local last_byte = description.swap == ffi.abi("le") and description.element_size - 1 or 0
  return ([[
    local cpus = {}
    for cpu = 0, 8 * (length - length %% %d) - 1 do
      if band(raw[at + bxor(rshift(cpu, 3), %d)], lshift(1, cpu %% 8)) ~= 0 then cpus[#cpus + 1] = cpu end
    end
    return cpus
  ]]):format(description.element_size, last_byte)
end

ffi.cdef("size_t strnlen(const void *text, size_t most);")

local PRELUDE = [[
  local ffi, bit, exact, C = ...
  local cast, string, signed, unsigned = ffi.cast, ffi.string, exact.signed, exact.unsigned
  local band, bswap, bxor, lshift, rshift, arshift = bit.band, bit.bswap, bit.bxor, bit.lshift, bit.rshift, bit.arshift
  local function pointer(name) return ffi.typeof("const " .. name .. "_t *") end
  local int8, int16, int32, int64 = pointer "int8", pointer "int16", pointer "int32", pointer "int64"
  local uint8, uint16, uint32, uint64 = pointer "uint8", pointer "uint16", pointer "uint32", pointer "uint64"
]]

---The function that reads this field. Each is compiled from source of its own, so that the JIT sees
---its offsets as constants. Only numbers go into that source, never text from the recording.
---@return xperf.FieldReader
function Field:reader()
  if not self.compiled then
    local source = ("%s return function(raw, size) raw = cast(uint8, raw) %s %s end")
      :format(PRELUDE, span_source(self.description), value_sources[self.kind](self.description))
    self.compiled = assert(load(source, "=tracepoint field", "t", {}))(ffi, bit, exact, C)
  end
  return self.compiled
end

---What the kernel calls a value of this field, such as "GFP_KERNEL|__GFP_ZERO" or "TCP_LISTEN".
---@param value number|xperf.Exact
---@return string? name Nothing if the print format names none of this field's values.
function Field:name_of(value)
  local name = self.names[value]
  if name == nil then
    local text = require("xperf.core.sink").memory()
    name = C.xp_tracepoint_print_value(self.tracepoint.description, self.description, exact.bits(value), text.buffer)
      and text:contents()
    if self.names_kept >= MOST_NAMES_KEPT then self.names, self.names_kept = {}, 0 end
    self.names[value], self.names_kept = name, self.names_kept + 1
  end
  return name or nil
end

---@class xperf.Tracepoint
---@field id integer
---@field name string "system:event"
---@field is_fetched boolean It describes a probe of xperf's.
---@field fields xperf.TraceField[] In the kernel's order.
---@field field table<string, xperf.TraceField> The same, by name.
---@field description any The `const xp_tracepoint *`.
---@field package owner any
local Tracepoint = {}
Tracepoint.__index = Tracepoint

local printed

---The payload as `script` prints it, but with addresses for kernel functions.
---@param raw any
---@param size integer
---@return string
function Tracepoint:text(raw, size)
  printed = printed or require("xperf.core.sink").memory()
  printed.buffer.size = 0
  C.xp_tracepoint_print(self.description, raw, size, nil, printed.buffer)
  return printed:contents()
end

---@param description any A `const xp_tracepoint *`.
---@param owner any Kept alive, since the description lies in its memory.
---@return xperf.Tracepoint
function tracepoints.wrap(description, owner)
  local self = setmetatable({
    id = tonumber(description.id), name = ffi.string(description.name),
    is_fetched = description.is_fetched, fields = {}, field = {}, description = description, owner = owner,
  }, Tracepoint)
  for i = 1, description.field_count do
    local described = description.fields + (i - 1)
    local field = setmetatable({
      name = ffi.string(described.name), type = ffi.string(described.type), kind = KINDS[tonumber(described.kind)],
      common = described.common, description = described, tracepoint = self, names = {}, names_kept = 0,
    }, Field)
    self.fields[i], self.field[field.name] = field, field
  end
  return self
end

---@class xperf.Tracepoints
---@field handle any The `xp_tracepoints *`.
---@field package found table<integer, xperf.Tracepoint>
local Formats = {}
Formats.__index = Formats

---@param id integer The `config` of the event's attr.
---@return xperf.Tracepoint?
function Formats:find(id)
  local description = C.xp_tracepoints_find(self.handle, id)
  if description ~= nil and not self.found[id] then self.found[id] = tracepoints.wrap(description, self) end
  return self.found[id]
end

---Reads a TRACING_DATA section, from a recording or from `tracefs.tracing_data`.
---@param bytes any A string or a pointer.
---@param size? integer
---@return xperf.Tracepoints
function tracepoints.parse(bytes, size)
  local handle = engine.new("xp_tracepoints *[1]")
  engine.check(C.xp_tracepoints_parse(bytes, size or #bytes, handle))
  return setmetatable({ handle = ffi.gc(handle[0], C.xp_tracepoints_free), found = {} }, Formats)
end

return tracepoints
