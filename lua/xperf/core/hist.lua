---The engine's hist: rows of 64-bit keys and combining fields. Rows and keys count from 0; field 0 is
---the number of things added.
local engine = require("xperf.core.reading")
local exact = require("xperf.core.exact")
local ffi = require("ffi")
local C = engine.C

local hist = {}

local COMBINES = { sum = C.XP_SUM, min = C.XP_MIN, max = C.XP_MAX, distribution = C.XP_DISTRIBUTION }
local cell_pointer, signed_pointer = ffi.typeof("const xp_cell *"), ffi.typeof("const int64_t *")

---@alias xperf.Combine "sum"|"min"|"max"|"distribution"

---@class xperf.Cells
---@field handle any The `xp_hist *`.
---@field keys any Where callers put the keys for `find` and `absorb`.
---@field combines xperf.Combine[]
local Cells = {}
Cells.__index = Cells

---@param key_count integer
---@param combines? xperf.Combine[]
---@return xperf.Cells
function hist.new(key_count, combines)
  combines = combines or {}
  local kinds = engine.new("xp_combine[?]", #combines + 1)
  for i, combine in ipairs(combines) do kinds[i - 1] = COMBINES[combine] end
  return setmetatable({
    handle = ffi.gc(C.xp_hist_new(key_count, #combines, kinds), C.xp_hist_free),
    keys = engine.new("uint64_t[?]", key_count + 1),
    combines = combines,
  }, Cells)
end

---@return integer
function Cells:count()
  return self.handle.count
end

---A key that fits a Lua number.
---@param row integer
---@param column integer
---@return integer
function Cells:key(row, column)
  local handle = self.handle
  return tonumber(ffi.cast(signed_pointer, handle.rows)[row * handle.row_words + column]) --[[@as integer]]
end

---@param row integer
---@param column integer
---@return any bits A `uint64_t`.
function Cells:wide_key(row, column)
  return self.handle.rows[row * self.handle.row_words + column]
end

---@param self xperf.Cells
---@param row integer
---@param field integer
---@return any
local function cell_at(self, row, field)
  local handle = self.handle
  return ffi.cast(cell_pointer, handle.rows + (row * handle.row_words + handle.key_count)) + field
end

---A field that is not a distribution, to the nearest Lua number.
---@param row integer
---@param field integer
---@return number
function Cells:number(row, field)
  local cell = cell_at(self, row, field)
  return tonumber(cell.whole) + cell.rest
end

---@param row integer
---@param field integer
---@return number|xperf.Exact|xperf.Stats
function Cells:value(row, field)
  local cell = cell_at(self, row, field)
  if self.combines[field] == "distribution" then return require("xperf.core.stats").copy_of(cell.distribution) end
  return cell.rest == 0 and exact.unsigned(cell.whole) or tonumber(cell.whole) + cell.rest
end

---The row with the keys in `keys`, added if it is new.
---@return integer
function Cells:find()
  return C.xp_hist_row(self.handle, self.keys)
end

---Adds a row of another hist under the keys in `keys`.
---@param other xperf.Cells
---@param row integer
---@return integer row
function Cells:absorb(other, row)
  return C.xp_hist_absorb(self.handle, self.keys, other.handle, row)
end

---@param count integer
---@param wanted? any By default, all.
---@return any copy For the engine to overwrite.
local function choice_of_rows(count, wanted)
  local rows = hist.numbers(count)
  if wanted then ffi.copy(rows, wanted, 4 * count) else ffi.fill(rows, 4 * count, 1) end
  return rows
end

local VIEWS = { sym = C.XP_VIEW_FUNCTION, dso = C.XP_VIEW_OBJECT, unnamed = C.XP_VIEW_UNNAMED }

---Sorts a collector's rows into classes whose chosen keys are equal.
---@param keys integer[] At most three.
---@param session xperf.Session
---@param view? "sym"|"dso"|"unnamed" What matters of the first key, which is a location.
---@param wanted? any Rows with 0 here are unwanted too.
---@return any classes For each row, from 1; 0 if it is unwanted.
---@return any examples A row for each class.
---@return integer count
function Cells:classify(keys, session, view, wanted)
  local classes, examples = choice_of_rows(self:count(), wanted), hist.numbers(self:count() + 1)
  local choice = engine.new("xp_key_choice", { session.handle, VIEWS[view] or C.XP_VIEW_RAW, #keys, keys })
  return classes, examples, C.xp_hist_classify(self.handle, choice, classes, examples)
end

---A collector's rows with one location for each function, as xp_hist_fold_locations has it.
---@param key integer Where the rows have their location.
---@param session xperf.Session
---@return xperf.Cells
function Cells:folded(key, session)
  local folded = hist.new(self.handle.key_count, self.combines)
  return C.xp_hist_fold_locations(folded.handle, self.handle, session.handle, key) and folded or self
end

---Finds or adds a row for each of `count` combinations of keys.
---@param columns any[] For each key, its values.
---@param count integer
---@param wanted? any Combinations with 0 here are left out.
---@return any rows From 1; 0 for those left out.
function Cells:find_rows(columns, count, wanted)
  local rows = choice_of_rows(count, wanted)
  C.xp_hist_find_rows(self.handle, engine.new("const uint32_t *[?]", #columns + 1, columns), count, rows)
  return rows
end

---@param other xperf.Cells
---@param rows any Where each of its rows is added, as `find_rows` gives them.
function Cells:absorb_rows(other, rows)
  C.xp_hist_absorb_rows(self.handle, other.handle, rows)
end

---@param factor number
function Cells:decay(factor)
  C.xp_hist_decay(self.handle, factor)
end

---Takes in what an `adder` has been given.
---@return xperf.Cells self
function Cells:flushed()
  C.xp_hist_flush(self.handle)
  return self
end

local ADDER = [[
  local C, hist, keys, amounts, id_of, set_slowly, type = ...
  return function(_, %s)
    %s
    C.xp_hist_add(hist, keys, amounts)
  end
]]
local KEY = "keys[# - 1] = id_of(key#)"
local AMOUNT = [[
  if type(amount#) == "number" and amount# - amount# == 0 then
    amounts[# - 1].whole, amounts[# - 1].rest = 0, amount#
  else
    set_slowly(#, amount#)
  end
]]

---A method `add(keys..., amounts...)`. It is compiled from source, so that the JIT sees no loop or vararg.
---@param id_of fun(key: any): integer Gives the number that stands for a key.
---@param refuse fun(field: integer, value: any) Raises the error for something that is no amount.
---@return function
function Cells:adder(id_of, refuse)
  local names, lines = {}, {}
  local function put(prefix, template, count)
    for i = 1, count do names[#names + 1], lines[#lines + 1] = prefix .. i, template:gsub("#", i) end
  end
  put("key", KEY, self.handle.key_count)
  put("amount", AMOUNT, self.handle.field_count)
  names[#names + 1] = "surplus"
  lines[#lines + 1] = "if surplus ~= nil then set_slowly(0, surplus) end"
  local amounts = engine.new("xp_cell[?]", self.handle.field_count + 1)
  local function set_slowly(field, value)
    if field == 0 or not exact.is_integer(value) then return refuse(field, value) end
    local cell, negative = amounts[field - 1], value.number < 0
    cell.whole, cell.rest = negative and 0 or exact.bits(value), negative and value.number or 0
  end
  local chunk = assert(load(ADDER:format(table.concat(names, ", "), table.concat(lines, "\n")), "=hist", "t", {}))
  return chunk(C, self.handle, self.keys, amounts, id_of, set_slowly, type)
end

---An array of numbers from 0 to 2^32 - 1 for the engine to read, indexed from 0.
---@param size integer
---@return any
function hist.numbers(size)
  return engine.new("uint32_t[?]", size)
end

return hist
