---Keeps names inert, and measures them for a terminal.
local engine = require("xperf.core.basics")
local ffi = require("ffi")
local C = engine.C

ffi.cdef("const char *strcasestr(const char *text, const char *part);")

local text = {}

local scratch = ffi.gc(engine.new("xp_output", { fd = -1 }), C.xp_output_deinit) --[[@as any]]
local columns = engine.new("size_t[1]")

---@return string
local function take_scratch()
  local size = scratch.size
  scratch.size = 0
  return size > 0 and ffi.string(scratch.bytes, size) or ""
end

---@alias xperf.NumberStyle "exact"|"fixed"|"count"|"number"|"percent"|"duration"|"size"|"short"

---@type table<xperf.NumberStyle, integer>
text.NUMBER_STYLES = {
  exact = C.XP_STYLE_EXACT, fixed = C.XP_STYLE_FIXED, count = C.XP_STYLE_COUNT, number = C.XP_STYLE_NUMBER,
  percent = C.XP_STYLE_PERCENT, duration = C.XP_STYLE_DURATION, size = C.XP_STYLE_SIZE, short = C.XP_STYLE_SHORT,
}

---How text is kept from meaning something else. `inert` shows control characters and invalid UTF-8 as `\xNN`, as all
---but `json` do. `csv` quotes a field that holds the separator, `separated` turns the separator into a dot, and both
---put an apostrophe before whatever a spreadsheet would run.
---@alias xperf.Escape "inert"|"csv"|"separated"|"json"|"markdown"

---@type table<xperf.Escape, integer>
text.ESCAPES = {
  inert = C.XP_ESCAPE_INERT, csv = C.XP_ESCAPE_CSV, separated = C.XP_ESCAPE_SEPARATED, json = C.XP_ESCAPE_JSON,
  markdown = C.XP_ESCAPE_MARKDOWN,
}

---@param put fun(output: any, a: any, b: any) One of the engine's writers.
---@param a any
---@param b any
---@return string # What it writes.
function text.written(put, a, b)
  put(scratch, a, b)
  return take_scratch()
end

---@param format? xperf.CellFormat
---@return xperf.NumberStyle
function text.style_of(format)
  return (format == "text" or format == "id") and "exact" or format --[[@as xperf.NumberStyle]] or "number"
end

---@param value number
---@param style xperf.NumberStyle
---@param digits? integer Decimals.
---@return string
function text.number(value, style, digits)
  C.xp_put_styled(scratch, value, text.NUMBER_STYLES[style], digits or -1)
  return take_scratch()
end

---A value as people see it in a column of this format.
---@param value any
---@param format? xperf.CellFormat
---@param digits? integer
---@return string
function text.cell(value, format, digits)
  if value == nil or value ~= value then return "-" end
  if type(value) ~= "number" then return text.inert(tostring(value)) end
  return text.number(value, text.style_of(format), digits)
end

---One field of a row. A number has every digit, and is nothing if it is not finite.
---@param value any
---@param separator? string By default a comma.
---@param escape? xperf.Escape By default `csv`.
---@return string
function text.field(value, separator, escape)
  if value == nil then return "" end
  if type(value) == "number" then return value - value == 0 and text.number(value, "exact") or "" end
  local spelt = tostring(value)
  if type(value) == "cdata" and escape ~= "json" then return spelt end
  C.xp_put_escaped(scratch, spelt, #spelt, text.ESCAPES[escape or "csv"], separator or ",")
  return take_scratch()
end

---Control characters and invalid UTF-8 become \xNN.
---@param name string
---@return string
function text.inert(name)
  if C.xp_text_is_plain(name, #name) then return name end
  C.xp_text_put_inert(scratch, name, #name)
  return take_scratch()
end

---Like `inert`, but line ends and tabs stay.
---@param lines string
---@return string
function text.inert_lines(lines)
  return (lines:gsub("[^\n\t]+", text.inert))
end

---@param name string
---@return string quoted
function text.json(name)
  C.xp_text_put_json(scratch, name, #name)
  return take_scratch()
end

---@param bits number A sample's `data_src`.
---@param part "OP"|"LVL"|"SNP"|"TLB"|"LCK"|"BLK"
---@return string words
function text.of_data_source(bits, part)
  C.xp_data_source_put(scratch, bits)
  return take_scratch():match("|" .. part .. " +([^|]-) *%f[|%z]")
end

---The longest start of inert text that fits in `limit` columns, and its width.
---@param name string
---@param limit integer
---@return string
---@return integer
function text.fit(name, limit)
  columns[0] = math.max(limit, 0)
  local size = tonumber(C.xp_text_fit(name, #name, columns))
  return name:sub(1, size), tonumber(columns[0]) --[[@as integer]]
end

---@param name string Inert text.
---@return integer columns
function text.width(name)
  if C.xp_text_is_plain(name, #name) then return #name end
  return (select(2, text.fit(name, 2 * #name)))
end

---Whether some text is part of a name, in any letter case.
---@param name string
---@param part string
---@return boolean
function text.holds(name, part)
  return C.strcasestr(name, part) ~= nil
end

return text
