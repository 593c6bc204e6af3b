---The numbers that the kernel and perf.data give to types, to the bits of an attr and to the header's sections.
local numbers = {}

---@param first integer
---@param names string
---@param by_name? table<string, integer>
---@return table<string, integer> by_name
local function counted_from(first, names, by_name)
  by_name = by_name or {}
  local number = first
  for name in names:gmatch("%S+") do by_name[name], number = number, number + 1 end
  return by_name
end

---@param names string From the lowest bit.
---@return table<string, integer> masks
local function bits(names)
  local masks = counted_from(0, names)
  for name, position in pairs(masks) do masks[name] = 2 ^ position end
  return masks
end

---An attr's `sample_type` and `branch_sample_type`.
numbers.SAMPLE = bits([[ip tid time addr read callchain id cpu period stream_id raw branch_stack regs_user stack_user
  weight data_src identifier transaction regs_intr phys_addr aux cgroup data_page_size code_page_size weight_struct]])
numbers.BRANCH = bits([[user kernel hv any any_call any_return ind_call abort_tx in_tx no_tx cond call_stack ind_jump
  call no_flags no_cycles type_save hw_index priv_save counters]])

---What fits in a record.
numbers.MOST_STACK_BYTES = 65528

---An attr's `type`.
numbers.EVENT = counted_from(0, "hardware software tracepoint cache raw breakpoint")

---Whether an event is cpu-clock or task-clock, which count nanoseconds.
---@param attr {type: integer, config: any}
---@return boolean
function numbers.is_clock(attr)
  return attr.type == numbers.EVENT.software and attr.config <= 1
end

---The kernel's types, then those that a recorder adds.
numbers.RECORD = counted_from(1, [[mmap lost comm exit throttle unthrottle fork read sample mmap2 aux itrace_start
  lost_samples switch switch_cpu_wide namespaces ksymbol bpf_event cgroup text_poke aux_output_hw_id
  callchain_deferred]])
counted_from(64, [[attr event_type tracing_data build_id finished_round id_index auxtrace_info auxtrace auxtrace_error
  thread_map cpu_map stat_config stat stat_round event_update time_conv feature compressed finished_init
  compressed2]], numbers.RECORD)

numbers.FEATURE = counted_from(1, [[tracing_data build_id hostname osrelease version arch nrcpus cpudesc cpuid
  total_mem cmdline event_desc cpu_topology numa_topology branch_stack pmu_mappings group_desc auxtrace stat cache
  sample_time mem_topology clockid dir_format bpf_prog_info bpf_btf compressed cpu_pmu_caps clock_data
  hybrid_topology pmu_caps]])

---@param by_name table<string, integer>
---@return table<integer, string> names In capitals, as perf prints them.
function numbers.names(by_name)
  local names = {}
  for name, number in pairs(by_name) do names[number] = name:upper() end
  return names
end

return numbers
