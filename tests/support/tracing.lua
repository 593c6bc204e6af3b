-- Made-up tracepoint formats and payloads.
local encoder = require("support.perfdata.encoder")

local tracing = {}

local COMMON = [[
	field:unsigned short common_type;	offset:0;	size:2;	signed:0;
	field:unsigned char common_flags;	offset:2;	size:1;	signed:0;
	field:unsigned char common_preempt_count;	offset:3;	size:1;	signed:0;
	field:int common_pid;	offset:4;	size:4;	signed:1;
]]

-- The text of the tracepoint test:eventID. `fields` is a list of { declaration, size, signed }, laid out
-- one after another from offset 8.
function tracing.format(id, fields, print_format)
  local lines, offset = {}, 8
  for i, field in ipairs(fields) do
    lines[i] = ("\tfield:%s;\toffset:%d;\tsize:%d;\tsigned:%d;\n")
      :format(field[1], offset, field[2], field[3] and 1 or 0)
    offset = offset + field[2]
  end
  return ("name: event%d\nID: %d\nformat:\n%s\n%s\nprint fmt: %s\n")
    :format(id, id, COMMON, table.concat(lines), print_format)
end

-- A TRACING_DATA section. Options: big_endian, long_size, strings (the text of printk_formats).
function tracing.section(formats, options)
  options = options or {}
  local out, strings = encoder.new(options.big_endian), options.strings or ""
  out:bytes("\23\8\68tracing0.6\0" .. string.char(options.big_endian and 1 or 0, options.long_size or 8)):u32(4096)
  out:bytes("header_page\0"):u64(0):bytes("header_event\0"):u64(0):u32(0):u32(1):bytes("test\0"):u32(#formats)
  for _, format in ipairs(formats) do out:u64(#format):bytes(format) end
  return out:u32(0):u32(#strings):bytes(strings):u64(0):take()
end

-- An encoder that holds the common fields, to which a test adds its own.
function tracing.payload(big_endian)
  return encoder.new(big_endian):u16(1):u16(0):u32(77)
end

return tracing
