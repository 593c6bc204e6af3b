-- The events of a made-up recording, and their perf_event_attr.
local encoder = require("support.perfdata.encoder")

local events = {}

local SAMPLE_BITS = [[ip tid time addr read callchain id cpu period stream_id raw branches regs stack weight
  data_src identifier transaction regs_intr phys_addr aux cgroup data_page_size code_page_size weights]]
local READ_BITS = "enabled running id group lost"
local BRANCH_BITS = [[user kernel hv any any_call any_return ind_call abort_tx in_tx no_tx cond call_stack
  ind_jump call no_flags no_cycles type_save hw_index priv_save]]
local FLAGS = encoder.layout([[disabled inherit pinned exclusive exclude_user exclude_kernel exclude_hv
  exclude_idle mmap comm freq inherit_stat enable_on_exec task watermark precise_ip:2 mmap_data sample_id_all
  exclude_host exclude_guest exclude_callchain_kernel exclude_callchain_user mmap2 comm_exec use_clockid
  context_switch write_backward namespaces ksymbol bpf_event aux_output cgroup text_poke build_id
  inherit_thread remove_on_exec sigtrap defer_callchain]])

-- type and config
local KNOWN = {
  cycles = { 0, 0 }, instructions = { 0, 1 }, ["cache-references"] = { 0, 2 }, ["cache-misses"] = { 0, 3 },
  branches = { 0, 4 }, ["branch-misses"] = { 0, 5 }, ["cpu-clock"] = { 1, 0 }, ["task-clock"] = { 1, 1 },
  ["page-faults"] = { 1, 2 }, ["context-switches"] = { 1, 3 }, dummy = { 1, 9 },
}

-- The mask and the set of the words in `chosen`, by their places in `all`.
local function choose(all, chosen)
  local bits, mask, set = {}, 0, {}
  for place, field in ipairs(encoder.layout(all)) do bits[field[1]] = 2 ^ (place - 1) end
  for word in (chosen or ""):gmatch("%S+") do
    if not set[word] then mask = mask + (bits[word] or error(("'%s' is none of: %s"):format(word, all))) end
    set[word] = true
  end
  return mask, set
end

local function complete(given, index, description)
  local event = { name = type(given) == "string" and given or nil }
  for key, value in pairs(event.name and {} or given) do event[key] = value end
  event.name = event.name or "cpu-clock"
  local known = KNOWN[event.name:match("^[^:]*")] or { 4, index }
  event.type, event.config = event.type or known[1], event.config or known[2]
  event.period, event.ids = event.freq or event.period or 1, event.ids or { index }
  event.sample_id_all, event.index = event.sample_id_all ~= false, index

  local fields = event.sample or description.sample or "ip tid time cpu period"
  local has_id = (" " .. fields .. " "):find("%sid%s")
  if description.events and #description.events > 1 and not has_id then fields = fields .. " identifier" end
  event.sample_type, event.has = choose(SAMPLE_BITS, fields)
  event.read_format, event.reads = choose(READ_BITS, event.read or "id")
  event.branch_type, event.branch_has = choose(BRANCH_BITS, event.branch or event.has.branches and "any" or "")
  return event
end

-- The description's events with every default filled in: a list that is also indexed by name.
function events.of(description)
  local all = {}
  for index, given in ipairs(description.events or { "cpu-clock" }) do
    all[index] = complete(given, index, description)
    all[all[index].name] = all[index]
  end
  return all
end

function events.attr(event, size, big_endian)
  local flags = setmetatable({ freq = event.freq ~= nil }, { __index = event })
  local out = encoder.new(big_endian)
  out:u32(event.type):u32(size):u64(event.config):u64(event.period):u64(event.sample_type):u64(event.read_format)
  out:bit_fields(FLAGS, flags):u32():u32():u64(event.config1):u64(event.config2):u64(event.branch_type)
  out:u64(event.regs_mask):u32(event.stack_size):u32(event.clockid):u64(event.regs_intr_mask)
  return out:bytes(("\0"):rep(size)):take():sub(1, size)
end

return events
