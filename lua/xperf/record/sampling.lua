---What one event's samples hold, and how often they are taken.
local bit = require("bit")
local fail = require("xperf.fail")
local numbers = require("xperf.core.numbers")
local units = require("xperf.units")
local BRANCH, SAMPLE = numbers.BRANCH, numbers.SAMPLE

---@class xperf.Event
---@field unwinds? boolean Its stacks are unwound while recording.
---@field max_frames? integer Of those stacks.

local sampling = {}

local DEFAULT_FREQUENCY, DEFAULT_STACK_BYTES, MOST_STACK_BYTES = 4000, 8192, numbers.MOST_STACK_BYTES

-- The general registers, by perf's numbers: x86's segment registers cannot be sampled.
local UNWIND_REGISTERS = { x64 = 0xff0fff, arm64 = 2 ^ 33 - 1 }
local ARM64_LINK_REGISTER = 2 ^ 30
-- Enough to find the caller of a leaf that keeps no frame, should the rest of the stack be lost.
local STACK_TOP_BYTES = 128

-- Where -j does not use the kernel's name.
local BRANCH_SPELLINGS = {
  user = "u", kernel = "k", any_return = "any_ret", call_stack = "stack", ind_jump = "ind_jmp", type_save = "save_type",
  priv_save = "priv", counters = "counter",
}
local BRANCH_KINDS = BRANCH.no_flags - BRANCH.any -- the bits from `any` to `call`

local FIELD_OPTIONS = {
  data = { "addr", "data_src" }, weight = { "weight_struct" }, raw_samples = { "raw", "cpu" }, sample_cpu = { "cpu" },
  phys_data = { "phys_addr" }, data_page_size = { "data_page_size" }, code_page_size = { "code_page_size" },
  all_cgroups = { "cgroup" },
}

---@param attr xperf.Attr
---@param ... string Names in `SAMPLE`.
function sampling.add(attr, ...)
  for _, name in ipairs({ ... }) do
    attr.sample_type = bit.bor(attr.sample_type --[[@as integer]] or 0, SAMPLE[name])
  end
end

---@param attr xperf.Attr
---@param name string
---@return boolean
function sampling.has(attr, name)
  return bit.band(attr.sample_type --[[@as integer]] or 0, SAMPLE[name]) ~= 0
end

---@param attr xperf.Attr
---@param kinds string Such as "any_call,u".
local function add_branches(attr, kinds)
  local mask, known = 0, {}
  for name, value in pairs(BRANCH) do known[BRANCH_SPELLINGS[name] or name] = value end
  for kind in kinds:lower():gmatch("[^,%s]+") do
    mask = bit.bor(mask, known[kind] or fail("%s", require("xperf.suggest").unknown("branch kind", kind, known)))
  end
  attr.branch_sample_type = bit.band(mask, BRANCH_KINDS) == 0 and mask + BRANCH.any or mask
  sampling.add(attr, "branch_stack")
end

---@param event xperf.Event
---@param text string Such as "dwarf,16384".
---@param kernel_only? boolean
local function add_stacks(event, text, kernel_only)
  local attr, method, typed = event.attr, text:lower():match("^([^,]*),?(.*)$")
  if method == "no" then return end
  if typed:find("defer") then fail("--call-graph: xperf reads deferred stacks but does not record them; use fp") end
  local amount = typed ~= "" and (units.parse_size(typed) or fail("--call-graph: '%s' is not a number", typed))
  sampling.add(attr, "callchain")
  attr.exclude_callchain_kernel = attr.exclude_kernel
  attr.sample_max_stack = event.settings["max-stack"]
  if method == "auto" and UNWIND_REGISTERS[jit.arch] and not kernel_only then
    event.unwinds, event.max_frames = true, attr.sample_max_stack or amount and math.min(amount, 65535) or nil
    attr.sample_regs_user, attr.sample_stack_user = UNWIND_REGISTERS[jit.arch], STACK_TOP_BYTES
    attr.sample_max_stack = nil
    sampling.add(attr, "stack_user")
    -- Unless it is asked for these, Intel's PEBS pairs the sampled address with the registers of a later moment.
    if event.core and (event.most_precise or attr.precise_ip) then
      attr.sample_regs_intr = 1
      sampling.add(attr, "regs_intr")
    end
  elseif method == "fp" or method == "auto" then
    attr.sample_max_stack = attr.sample_max_stack or amount and math.min(amount, 65535) or nil
    -- On arm64 a leaf's caller may be known only to the link register.
    attr.sample_regs_user = jit.arch == "arm64" and ARM64_LINK_REGISTER or nil
  elseif method == "dwarf" then
    local bytes = event.settings["stack-size"] or amount or DEFAULT_STACK_BYTES
    if bytes < 8 or bytes > MOST_STACK_BYTES + 8 then fail("a stack dump holds 8 to %d bytes", MOST_STACK_BYTES) end
    attr.sample_regs_user = UNWIND_REGISTERS[jit.arch] or fail("--call-graph dwarf needs x86-64 or arm64")
    attr.sample_stack_user = math.min(math.ceil(bytes / 8) * 8, MOST_STACK_BYTES)
    attr.exclude_callchain_user = true
    sampling.add(attr, "stack_user")
  elseif method == "lbr" then
    if attr.branch_sample_type then fail("--call-graph lbr and branch stacks use the same hardware; choose one") end
    add_branches(attr, "u,stack,no_cycles,no_flags,hw_index")
  else
    fail("--call-graph: %s", require("xperf.suggest").unknown("method", method, { "auto", "fp", "dwarf", "lbr" }))
  end
  if attr.sample_regs_user then sampling.add(attr, "regs_user") end
end

---@param typed string|number
---@param note fun(kind: string, message: string)
---@param strict? boolean
---@return number
local function allowed_frequency(typed, note, strict)
  local most = require("xperf.event.sysfs").kernel_setting("perf_event_max_sample_rate") or math.huge
  local wanted = typed == "max" and most or units.parse_integer(tostring(typed)) or 0
  if wanted < 1 then fail("-F needs a whole number of samples a second or 'max', not '%s'", typed) end
  if wanted > most and strict then
    fail("the sysctl kernel.perf_event_max_sample_rate allows %d Hz; lower -F, or raise that", most)
  elseif wanted > most then
    note("throttled", ("sampling at %d Hz, not %.0f: the sysctl kernel.perf_event_max_sample_rate allows no more")
      :format(most, wanted))
  end
  return math.min(wanted, most)
end

---@param event xperf.Event
---@param options table<string, any>
---@param note fun(kind: string, message: string)
local function set_rate(event, options, note)
  local attr, settings = event.attr, event.settings
  local period = settings.period or not settings.freq and options.count
  local frequency = settings.freq or options.freq
  if period and (type(period) ~= "number" or period < 1 or period > 2 ^ 53) then
    fail("the period of %s has to be between 1 and 2^53", event.name)
  end
  if not period and not frequency and (event.pmu == "tracepoint" or event.pmu == "breakpoint" or event.probe) then
    period = 1
  end
  if period then
    attr.sample_period = period
  else
    attr.freq, attr.sample_freq = true, allowed_frequency(frequency or DEFAULT_FREQUENCY, note, options.strict_freq)
  end
  -- Asked for the period, the kernel samples every occurrence of a software event, whatever its period.
  if not period or period == 1 or options.period and (event.core or event.clock) then sampling.add(attr, "period") end
end

---For an event whose samples a program writes: it takes every Nth itself, and cannot give a sample its period.
---@param attr xperf.Attr
function sampling.fix_period(attr)
  attr.sample_period, attr.freq, attr.sample_freq = attr.sample_period or 1, nil, nil
  attr.sample_type = bit.band(attr.sample_type --[[@as integer]] or 0, bit.bnot(SAMPLE.period))
end

---Fills in the attr of an event that takes samples.
---@param event xperf.Event
---@param options table<string, any>
---@param note fun(kind: string, message: string)
function sampling.configure(event, options, note)
  local attr, settings = event.attr, event.settings
  set_rate(event, options, note)
  for option, fields in pairs(FIELD_OPTIONS) do
    if options[option] then sampling.add(attr, unpack(fields)) end
  end
  local branches = settings.branch_type or options.branch_filter or options.branch_any and "any"
  if branches and branches ~= "no" then add_branches(attr, branches) end
  local stacks = settings["call-graph"] or options.call_graph or options.stacks and "auto"
  if stacks then add_stacks(event, stacks, options.kernel_callchains) end
  if options.user_callchains then attr.exclude_callchain_kernel = true end
  if options.kernel_callchains then attr.exclude_callchain_user = true end
  if options.kernel_callchains and attr.sample_stack_user then
    fail("--call-graph dwarf is for the user's part of stacks; use -g with --kernel-callchains")
  end
end

return sampling
