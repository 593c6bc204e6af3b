---Lays out a probe's payload, and describes it as the kernel describes a tracepoint's. From there on its fields are
---ordinary ones, to xperf and to perf.
local fetcher = require("xperf.core.fetcher")
local tracefs = require("xperf.core.tracefs")

local layout = {}

---@class xperf.ProbeLayout
---@field id integer The format's.
---@field unread_at integer
---@field fixed_size integer
---@field capacity integer

local COMMON_SIZE, LARGEST_PAYLOAD = 8, 40000

---@param field xperf.FetchedField
---@return string declaration
---@return string conversion
---@return string value As a print format has it.
local function describe(field)
  if field.fetch ~= "number" then
    local type = field.fetch:find("list") and "__data_loc char_list[]" or "__data_loc char[]"
    return tracefs.field_line(type, field.name, field.offset, 4), '\\"%s\\"', ("__get_str(%s)"):format(field.name)
  end
  local type = field.is_pointer and "void *" or (field.is_signed and "s" or "u") .. 8 * field.size
  local length = ({ "hh", "h", [4] = "", [8] = "ll" })[field.size]
  local conversion = field.is_pointer and "0x%" .. length .. "x" or "%" .. length .. (field.is_signed and "d" or "u")
  return tracefs.field_line(type, field.name, field.offset, field.size, field.is_signed), conversion,
    "REC->" .. field.name
end

---@param name string
---@param lines string[] The fields that come first.
---@param print string Their print format.
---@param fields xperf.FetchedField[]
---@param id? integer
---@return integer id
local function declare(name, lines, print, fields, id)
  local text, values = print:match('^"(.-[^\\])"(.*)$')
  local shown = { text }
  for _, field in ipairs(fields) do
    local line, conversion, value = describe(field)
    lines[#lines + 1], shown[#shown + 1] = line, field.name .. "=" .. conversion
    values = (values or "") .. ", " .. value
  end
  return tracefs.invent(name, lines, ('"%s"%s'):format(table.concat(shown, " "), values or ""), id)
end

---The fields of a tracepoint that keep their place. One whose name an argument takes gets another.
---@param tracepoint xperf.Tracepoint
---@param taken table<string, any>
---@return string[] lines
---@return string print
---@return integer size
local function kept_of(tracepoint, taken)
  local lines, size, print = {}, COMMON_SIZE, assert(tracefs.format(tracepoint.name)):match("print fmt: ([^\n]*)")
  for _, field in ipairs(tracepoint.fields) do
    local description, name = field.description, taken[field.name] and "__" .. field.name or field.name
    if field.type:find("^__%l+_loc") or description.size == 0 then
      print = print:gsub("__get_str%(" .. field.name .. "%)", taken[field.name] and "%0" or '""')
    elseif not field.common then
      local bounds = field.kind ~= "number" and ("[%d]"):format(description.size / description.element_size) or ""
      lines[#lines + 1] =
        tracefs.field_line(field.type, name .. bounds, description.offset, description.size, description.is_signed)
      size = math.max(size, description.offset + description.size)
      print = print:gsub("REC%->" .. field.name .. "%f[^%w_]", "REC->" .. name)
    end
  end
  return lines, print, size
end

---For a payload that xperf's own program fills. Sets each field's `offset`.
---@param name string "system:event"
---@param fields xperf.FetchedField[]
---@param tracepoint? xperf.Tracepoint Whose own fields come first.
---@return xperf.ProbeLayout
function layout.fetched(name, fields, tracepoint)
  local lines, print, size, taken = {}, '""', COMMON_SIZE, {}
  for _, field in ipairs(fields) do taken[field.name] = true end
  if tracepoint then lines, print, size = kept_of(tracepoint, taken) end
  local unread_at = math.ceil(size / 4) * 4
  local at, room = unread_at + 4, 0
  lines[#lines + 1] = tracefs.field_line("u32", "__unread", unread_at, 4)
  for _, field in ipairs(fields) do
    local width = field.fetch == "number" and field.size or 4
    field.offset = math.ceil(at / width) * width
    at = field.offset + width
    room = room + (field.fetch:find("list") and fetcher.LONGEST_LIST
      or field.fetch:find("string") and fetcher.LONGEST_STRING + 1 or 0)
  end
  return {
    id = declare(name, lines, print, fields), unread_at = unread_at, fixed_size = at,
    capacity = math.min(at + room, LARGEST_PAYLOAD),
  }
end

---For a payload that the kernel fills, as it is told in the probe's definition.
---@param name string
---@param fields xperf.FetchedField[]
---@param addresses integer How many the kernel puts first.
---@param id integer The kernel's.
---@return integer id
function layout.defined(name, fields, addresses, id)
  local at = COMMON_SIZE + 8 * addresses
  for _, field in ipairs(fields) do field.offset, at = at, at + field.size end
  return declare(name, { tracefs.field_line("u64", "__place", COMMON_SIZE, 8) }, '""', fields, id)
end

return layout
