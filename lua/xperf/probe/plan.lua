---What the program in the kernel is told of a probe. See fetch_plan.h.
local compile_filter = require("xperf.probe.filter")
local fail = require("xperf.fail")
local fetcher = require("xperf.core.fetcher")
local machines = require("xperf.probe.machines")
local steps = require("xperf.probe.steps")
local tracefs = require("xperf.core.tracefs")

local plan = {}

local PAGE, LONGEST_BREAKPOINT = 4096, 4

---Whether a probe fires only some of the times that its places are hit.
---@param resolved xperf.ResolvedProbe
---@return boolean
function plan.is_conditional(resolved)
  for _, place in ipairs(resolved.places) do
    if place.role ~= "fires" or place.condition then return true end
  end
  return false
end

---A program learns only the address that was hit. Places with the same offset in their pages are told apart by a byte
---of code that differs.
---@param place xperf.ProbePlace
---@param later xperf.ProbePlace[]
---@param probed table<integer, true> Where in a page there may be a breakpoint.
---@return xperf.Steps
local function identity_of(place, later, probed)
  local machine, within = machines[place.file.machine], place.offset % PAGE
  local function byte_at(other, at) return (other.file:bytes(other.offset - within + at, 1) or ""):byte() end
  local tests = {}
  for _, other in ipairs(later) do
    local at = 0
    while at < PAGE and (probed[at] or not byte_at(place, at) or not byte_at(other, at)
      or byte_at(place, at) == byte_at(other, at)) do
      at = at + 1
    end
    -- Pages that are alike throughout do the same at that place.
    if at < PAGE then
      tests = steps.join(tests, steps.test(steps.read(machine:register(machine.ip), at - within, 1), "within",
        byte_at(place, at), 1))
    end
  end
  return tests
end

---@param resolved xperf.ResolvedProbe
---@return table[]
local function keyed_places(resolved)
  local by_offset, probed, keyed = {}, {}, {}
  for _, place in ipairs(resolved.places) do
    local within = place.offset % PAGE
    by_offset[within] = by_offset[within] or {}
    table.insert(by_offset[within], place)
    for i = 0, LONGEST_BREAKPOINT - 1 do probed[within + i] = true end
  end
  for within, namesakes in pairs(by_offset) do
    if #namesakes > fetcher.MOST_NAMESAKES then fail("it has too many places to tell apart") end
    for i, place in ipairs(namesakes) do
      keyed[#keyed + 1] = {
        key = within + (i - 1) * PAGE, role = place.role, condition = place.condition, is_jump = place.is_jump,
        identity = namesakes[i + 1] and identity_of(place, { unpack(namesakes, i + 1) }, probed), values = place.values,
        frame = resolved.frame, return_address = resolved.frame and machines[place.file.machine]:return_address(),
      }
    end
  end
  return keyed
end

---@param resolved xperf.ResolvedProbe
---@return boolean
local function reads_programs_memory(resolved)
  for i, field in ipairs(resolved.fields) do
    if field.fetch ~= "number" and not field.in_kernel then return true end
    for _, place in ipairs(resolved.places) do
      for _, step in ipairs(place.values[i]) do
        if step.op == "read_user" then return true end
      end
    end
  end
  return false
end

---@param event xperf.Event
---@param options xperf.ProbeOptions
---@return integer?
local function weight_offset(event, options)
  local name, known = event.settings.weight, assert(event.tracepoint_format).field
  if not name then return nil end
  local field = known[name] or fail("weight: %s", require("xperf.suggest").unknown("field", name, known))
  if field.kind ~= "number" or field.description.size ~= 8 then fail("a weight has to be a field of 64 bits") end
  if not (options.sampled and options.period) or options.period >= 2 ^ 32 then
    fail("a weight is for sampling, with a period below 2^32")
  end
  return field.description.offset
end

---@param event xperf.Event A resolved probe.
---@param only_gates boolean The program only decides whether a hit counts.
---@param options xperf.ProbeOptions
---@return table plan
---@return table[] places
---@return string? name
function plan.of(event, only_gates, options)
  local probe, resolved, layout = assert(event.probe), assert(event.resolved), assert(event.layout)
  local made, name = { source = resolved.source, fields = {}, only_gates = only_gates, uses_marks = false },
    probe.symbol
  made.predicates = event.filter and compile_filter(event.filter, assert(event.tracepoint_format)) or {}
  for _, place in ipairs(resolved.places) do made.uses_marks = made.uses_marks or place.role ~= "fires" end
  if resolved.places[1].file then made.ip_at = 8 * machines.own.saved[machines.own.ip] end
  if only_gates and not event.filter then return made, keyed_places(resolved) end
  made.fields, made.format_id, made.period = resolved.fields, layout.id, not only_gates and options.period or 1
  made.weight_at = weight_offset(event, options)
  made.unread_at, made.fixed_size, made.capacity = layout.unread_at, layout.fixed_size, layout.capacity
  local is_system_call = probe.kind == "tracepoint" and name:find("^[%l_]*syscalls:") ~= nil
  if (is_system_call or resolved.places[1].file) and reads_programs_memory(resolved) then
    made.may_sleep = fetcher.may_sleep(resolved.source)
    for _, field in ipairs(resolved.fields) do made.may_sleep = made.may_sleep and field.fetch ~= "file_string" end
    local call = not made.may_sleep and not options.summed and name:match("^syscalls:sys_enter_(.*)")
    made.may_defer = call and tracefs.id("mmap_lock:mmap_lock_released") ~= nil or false
    name = call and "sys_exit_" .. call or name
  end
  return made, keyed_places(resolved), name
end

return plan
