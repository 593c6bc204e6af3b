---An event's `perf_event_attr` as text, with the names that the kernel's header gives its fields.
local numbers = require("xperf.core.numbers")
local words = require("xperf.lists").words

local READ = { "TOTAL_TIME_ENABLED", "TOTAL_TIME_RUNNING", [4] = "ID", [8] = "GROUP", [16] = "LOST" }
local FLAGS = words([[disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv exclude_idle mmap comm
  freq inherit_stat enable_on_exec task watermark precise_ip precise_ip mmap_data sample_id_all exclude_host
  exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid context_switch
  write_backward namespaces ksymbol bpf_event aux_output cgroup text_poke build_id inherit_thread remove_on_exec
  sigtrap]])

---@param names table<integer, string> By mask.
---@return fun(from: xperf.Cursor): string?
local function named_bits(names)
  return function(from)
    local set = {}
    for _, position in ipairs(from:bits()) do set[#set + 1] = names[2 ^ position] end
    return set[1] and table.concat(set, "|")
  end
end

---@param ctype string
---@param format string
---@return fun(from: xperf.Cursor): string?
local function number(ctype, format)
  return function(from)
    local value = from:integer(ctype)
    return value ~= 0 and format:format(value) or nil
  end
end

---@param from xperf.Cursor
---@return string?
local function flags(from)
  local values, set = {}, {}
  for _, position in ipairs(from:bits()) do
    local name = FLAGS[position + 1] or "flag" .. position
    if not values[name] then set[#set + 1] = name end
    values[name] = (values[name] or 0) + (FLAGS[position] == name and 2 or 1)
  end
  for i, name in ipairs(set) do set[i] = name .. " = " .. values[name] end
  return set[1] and table.concat(set, ", ")
end

local u16, u32, u64 = number("uint16_t", "%u"), number("uint32_t", "%u"), number("uint64_t", "%u")
local hex = number("uint64_t", "0x%x")

local LAYOUT = {
  { "type", u32 }, { "size", u32 }, { "config", hex }, { "{ sample_period, sample_freq }", u64 },
  { "sample_type", named_bits(numbers.names(numbers.SAMPLE)) }, { "read_format", named_bits(READ) }, { false, flags },
  { "{ wakeup_events, wakeup_watermark }", u32 }, { "bp_type", u32 },
  { "{ bp_addr, config1 }", hex }, { "{ bp_len, config2 }", hex },
  { "branch_sample_type", named_bits(numbers.names(numbers.BRANCH)) },
  { "sample_regs_user", hex }, { "sample_stack_user", u32 }, { "clockid", number("int32_t", "%d") },
  { "sample_regs_intr", hex }, { "aux_watermark", u32 }, { "sample_max_stack", u16 }, { "reserved", u16 },
  { "aux_sample_size", u32 }, { "aux_action", u32 }, { "sig_data", u64 }, { "config3", hex },
}

---The fields that are not zero: "type = 1, size = 128, ...".
---@param from xperf.Cursor Over the attr.
---@return string
return function(from)
  local parts = {}
  for _, field in ipairs(LAYOUT) do
    local value = field[2](from)
    parts[#parts + 1] = value and (field[1] and field[1] .. " = " or "") .. value
  end
  return table.concat(parts, ", ")
end
