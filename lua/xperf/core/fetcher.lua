---The programs in the kernel that serve a probe, and the guardian of xperf's probes. See fetcher.h.
local bpf = require("xperf.core.bpf")
local engine = require("xperf.core.engine")
local ffi = require("ffi")
local C = engine.C

local fetcher = {
  MOST_FIELDS = C.XP_MOST_FETCHED, MOST_STEPS = C.XP_MOST_STEPS, MOST_NAMESAKES = C.XP_MOST_NAMESAKES,
  LONGEST_STRING = C.XP_LONGEST_STRING, LONGEST_LIST = C.XP_LONGEST_LIST, MOST_PREDICATES = C.XP_MOST_PREDICATES,
}

---@class xperf.Fetcher
---@field records_fd integer
---@field package handle any
local Fetcher = {}
Fetcher.__index = Fetcher

---@param prefix string
---@param name string
---@return integer
local function constant(prefix, name)
  return C[prefix .. name:upper()]
end

---@param source string "registers" or "tracepoint".
---@return boolean
function fetcher.may_sleep(source)
  return C.xp_fetcher_may_sleep(constant("XP_FROM_", source))
end

---Puts all the expressions of some places end to end.
---@param places table[]
---@return table[] steps
---@return table[] places With the index of each expression in its stead.
local function number_expressions(places)
  local steps, numbered = { { op = C.XP_STEP_END } }, {}
  local function add(expression)
    if not (expression and expression[1]) then return 0 end
    local first = #steps
    for _, step in ipairs(expression) do
      steps[#steps + 1] =
        { op = constant("XP_STEP_", step.op), size = step.size, extent = step.extent, operand = step.operand }
    end
    steps[#steps + 1] = { op = C.XP_STEP_END }
    return first
  end
  for i, place in ipairs(places) do
    local values = { [0] = 0 }
    for j, expression in ipairs(place.values) do values[j - 1] = add(expression) end
    numbered[i] = {
      key = place.key, identity = add(place.identity), condition = add(place.condition), frame = add(place.frame),
      return_address = add(place.return_address), values = values, role = constant("XP_PLACE_", place.role),
      is_jump = place.is_jump or false,
    }
  end
  return steps, numbered
end

---@param plan table The fields of `xp_fetch_plan`, with names for its enums.
---@param places table[] Likewise those of `xp_place`, with lists of steps for its expressions.
---@param name? string
---@param target xperf.BpfTarget
---@param stacks? xperf.StackCapture
---@return xperf.Fetcher? fetcher
---@return string? problem
function fetcher.load(plan, places, name, target, stacks)
  local options, steps, numbered = engine.new("xp_fetcher_options"), number_expressions(places)
  for key, value in pairs(plan) do
    if type(value) ~= "table" then options.plan[key] = key == "source" and constant("XP_FROM_", value) or value end
  end
  for i, field in ipairs(plan.fields) do
    options.plan.fields[i - 1] = {
      offset = field.offset, kind = constant("XP_FETCH_", field.fetch), size = field.size,
      in_kernel = field.in_kernel or false,
    }
  end
  local arrays = { engine.new("xp_step[?]", #steps, steps), engine.new("xp_place[?]", #numbered, numbered) }
  arrays[3] = engine.new("xp_predicate[?]", #plan.predicates)
  for i, predicate in ipairs(plan.predicates) do
    for key, value in pairs(predicate) do
      arrays[3][i - 1][key] = key == "test" and constant("XP_TEST_", value) or value
    end
  end
  options.plan.field_count, options.plan.predicate_count = #plan.fields, #plan.predicates
  options.predicates, options.name, options.stacks = arrays[3], name, stacks and stacks.handle
  options.steps, options.step_count, options.places, options.place_count = arrays[1], #steps, arrays[2], #numbered
  local handle = engine.new("xp_fetcher *[1]")
  local problem = engine.consume(C.xp_fetcher_load(options, bpf.target(target), handle))
  if problem then return nil, problem end
  return setmetatable({
    handle = ffi.gc(handle[0], C.xp_fetcher_free), records_fd = C.xp_fetcher_records(handle[0]), arrays = arrays,
  }, Fetcher), nil
end

---@param counter? integer
function Fetcher:attach(counter) engine.check(C.xp_fetcher_attach(self.handle, counter or -1)) end

---@param counter? integer
---@param program? integer
function Fetcher:start(counter, program) engine.check(C.xp_fetcher_start(self.handle, counter or -1, program or -1)) end

---@param cpu integer
---@param output integer
function Fetcher:set_output(cpu, output)
  engine.check(C.xp_fetcher_set_output(self.handle, cpu, output))
end

---@return {unread: number, cut: number, jumps: number, dropped: number}
function Fetcher:totals()
  local totals = C.xp_fetcher_totals(self.handle)
  return {
    unread = tonumber(totals.unread), cut = tonumber(totals.cut), jumps = tonumber(totals.jumps),
    dropped = tonumber(totals.dropped),
  }
end

function Fetcher:close() C.xp_fetcher_free(ffi.gc(self.handle, nil)) end

---@param folder string
---@param group string
---@return integer pid
function fetcher.guard(folder, group)
  local pid = engine.new("int[1]")
  engine.check(C.xp_guard_probes(folder, group, pid))
  return pid[0]
end

---@param folder string
---@param group string
function fetcher.remove_probes(folder, group) C.xp_remove_probes(folder, group) end

return fetcher
