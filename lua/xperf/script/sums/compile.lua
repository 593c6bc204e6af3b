---Compiles a script's declarations into a program for each event, once the events' fields are known.
---
---What a span's sums need of its start is worked out there, and kept until its end.
local core = require("xperf.core.sums")
local expression = require("xperf.script.sums.expression")
local maps = require("xperf.maps")
local steps = require("xperf.script.sums.steps")

local compile = {}

local ROWS_OF_CUTS = 32768 -- it has only one, but the least limit decides how often the kernel is drained
local START_OPS = { restart = "restart", ignore = "start", retime = "retime", abandon = "restart" }

---The layout of raw_syscalls:sys_enter, for a call that was already waiting.
compile.WAITING_FORMAT = core.made_up_format({
  { name = "id", kind = "number" }, { name = "args", kind = "array", length = 6 },
})
local WAITING = { name = "raw_syscalls:sys_enter", fields = compile.WAITING_FORMAT.field }

---@class xperf.SumProgram
---@field event xperf.SummedEvent
---@field system_wide boolean
---@field steps xperf.SumStep[]

---@class xperf.CompiledSums
---@field programs xperf.SumProgram[]
---@field waiting xperf.SumStep[] Starts the partial spans of a system call that was entered before the run.
---@field spans xperf.SpanShape[]
---@field sums xperf.SumShape[]
---@field key_types xperf.SumType[][] For each sum.
---@field cuts? integer With `chosen`, the last of `sums`, which counts the spans that other tasks' events cut.

---A sum, with its expressions as they are worked out where its row is added.
---@alias xperf.Addition {index: integer, where: xperf.Place, filter: xperf.SumNode?, keys: xperf.SumNode[],
---  amounts: xperf.SumNode[]}

---@class xperf.SpanPlan
---@field index integer From 0.
---@field declared xperf.SpanDeclaration
---@field starts xperf.SummedEvent[]
---@field key_count integer
---@field kept {node: xperf.SumNode, where: xperf.Place, type: xperf.SumType}[]
---@field kept_by_spelling table<string, xperf.SumNode>
---@field additions xperf.Addition[]

---@class xperf.SumCompiler: xperf.CompiledSums
---@field arch string
---@field chosen? xperf.SumNode
---@field events_of fun(site: xperf.SumSite): xperf.SummedEvent[]
---@field writers table<xperf.SummedEvent, xperf.StepWriter>
---@field wide_writers table<xperf.SummedEvent, xperf.StepWriter>
local Compiler = {}
Compiler.__index = Compiler

---A name means the start's value if it can.
---@param node xperf.SumNode
---@param starts xperf.SummedEvent[]
---@return "from"|"to"
local function side_of_name(node, starts)
  if node.side then return node.side end
  if not node.scope and (node.name == "duration" or node.name == "ended") then return "to" end
  if node.scope ~= "fields" and expression.TASK_VALUES[node.name] then return "from" end
  for _, event in ipairs(starts) do
    local is_there = event.fields[node.name] or event.frames and event.frames[node.name]
    if not (is_there or node.name == "syscall" and steps.call_number(event)) then return "to" end
  end
  return "from"
end

---@param node xperf.SumNode
---@return xperf.SumNode
local function without_sides(node)
  local copy = maps.copy(node)
  copy.side = nil
  for i, operand in ipairs(node) do copy[i] = without_sides(operand) end
  return copy
end

---@param plan xperf.SpanPlan
---@param node xperf.SumNode
---@param where xperf.Place
---@return xperf.SumNode kept
function Compiler:keep(plan, node, where)
  local spelling = expression.spelling(node)
  if not plan.kept_by_spelling[spelling] then
    local draft = steps.writer(plan.starts[1], self.arch)
    draft.where, node = where, without_sides(node)
    local type = draft:value(node, 0)
    table.insert(plan.kept, { node = node, where = where, type = type })
    plan.kept_by_spelling[spelling] = { op = "kept", slot = #plan.kept, type = type, name = node.name }
  end
  return plan.kept_by_spelling[spelling]
end

---Replaces the largest parts of an expression that depend only on a span's start by values that the span keeps.
---@param plan xperf.SpanPlan
---@param node xperf.SumNode
---@param where xperf.Place
---@return xperf.SumNode
function Compiler:at_end(plan, node, where)
  local sides = {}
  expression.walk(node, function(part)
    if part.op == "name" then sides[side_of_name(part, plan.starts)] = true end
  end)
  if not sides.from then return node end
  if not sides.to then return self:keep(plan, node, where) end
  local copy = maps.copy(node)
  for i, operand in ipairs(node) do copy[i] = self:at_end(plan, operand, where) end
  return copy
end

---@param sum xperf.SumDeclaration
---@param index integer From 1.
---@param rewrite fun(node: xperf.SumNode): xperf.SumNode
---@return xperf.Addition
local function addition_of(sum, index, rewrite)
  local function rewritten(nodes)
    local results = {}
    for i, node in ipairs(nodes) do results[i] = rewrite(node) end
    return results
  end
  return {
    index = index, where = sum.where, filter = sum.filter and rewrite(sum.filter), keys = rewritten(sum.keys),
    amounts = rewritten(sum.amounts),
  }
end

---@param declared xperf.SpanDeclaration
---@param index integer From 1.
---@param sums xperf.SumDeclaration[]
---@return xperf.SpanPlan
function Compiler:plan_span(declared, index, sums)
  local plan = {
    index = index - 1, declared = declared, starts = {}, key_count = #declared.from[1].key, kept = {},
    kept_by_spelling = {}, additions = {},
  }
  for _, site in ipairs(declared.from) do
    for _, event in ipairs(self.events_of(site)) do table.insert(plan.starts, event) end
  end
  for i, sum in ipairs(plan.starts[1] and sums or {}) do
    if sum.spans == declared then
      table.insert(plan.additions, addition_of(sum, i, function(node) return self:at_end(plan, node, sum.where) end))
    end
  end
  return plan
end

---@param writer xperf.StepWriter
---@param addition xperf.Addition
---@param slot integer The first that is free.
function Compiler:write_addition(writer, addition, slot)
  local types = self.key_types[addition.index]
  writer.where = addition.where:at("filter")
  local skip = writer:unless(addition.filter, slot)
  writer.where = addition.where:at("keys")
  for i, key in ipairs(addition.keys) do
    types[i] = writer:either(types[i] or "none", writer:value(key, slot + i - 1))
  end
  writer.where = addition.where:at("fields")
  for i, amount in ipairs(addition.amounts) do writer:number(amount, slot + #addition.keys + i) end
  writer:add({ op = "add", slot = slot, index = addition.index - 1 })
  writer:place(skip)
end

---@param writer xperf.StepWriter
---@param plan xperf.SpanPlan
function Compiler:write_additions(writer, plan)
  writer.duration = plan.key_count
  local first_free = plan.key_count + 1 + #plan.kept
  for _, addition in ipairs(plan.additions) do self:write_addition(writer, addition, first_free) end
  writer.duration = nil
end

---The same for a span that has had no end. That event's fields keep their types, and have no values.
---@param writer xperf.StepWriter
---@param plan xperf.SpanPlan
function Compiler:write_unfinished(writer, plan)
  local own_event = writer.event
  writer.event, writer.unfinished = self.events_of(plan.declared.to[1])[1], true
  self:write_additions(writer, plan)
  writer.event, writer.unfinished = own_event, false
end

---@param writer xperf.StepWriter
---@param plan xperf.SpanPlan
---@param op string
local function write_start(writer, plan, op)
  for i, kept in ipairs(plan.kept) do
    writer.where = kept.where
    writer:either(kept.type, writer:value(kept.node, plan.key_count + i))
  end
  writer:add({ op = op, slot = 0, index = plan.index })
end

---Writes what a site does, for the events that pass its filter, with its key in the first slots. An event of a task
---that is not chosen only cuts the span that it would have ended, as a sample that a filter hides does.
---@param writer xperf.StepWriter
---@param site xperf.SumSite
---@param plan? xperf.SpanPlan Nothing if the site ends no span.
---@param write fun(writer: xperf.StepWriter)
function Compiler:write_site(writer, site, plan, write)
  writer.where = site.where
  local skip, free = writer:unless(site.filter, 0), #site.key
  for i, part in ipairs(site.key) do writer:value(part, i - 1) end
  local not_chosen = writer:unless(self.chosen, free)
  write(writer)
  if not_chosen and plan then
    local done = writer:jump("jump", free)
    writer:place(not_chosen)
    not_chosen = writer:jump("end", 0, plan.index)
    writer:add({ op = "add", slot = free, index = self.cuts - 1 })
    writer:place(done)
  end
  writer:place(not_chosen)
  writer:place(skip)
end

---An event has one program for the target's tasks, and another for all.
---@param event xperf.SummedEvent
---@param system_wide boolean
---@return xperf.StepWriter
function Compiler:writer_for(event, system_wide)
  local writers = system_wide and self.wide_writers or self.writers
  if not writers[event] then
    writers[event] = steps.writer(event, self.arch)
    table.insert(self.programs, { event = event, system_wide = system_wide, steps = writers[event].steps })
  end
  return writers[event]
end

---@param site xperf.SumSite
---@param plan? xperf.SpanPlan
---@param write fun(writer: xperf.StepWriter)
function Compiler:at_each_event(site, plan, write)
  for _, event in ipairs(self.events_of(site)) do
    self:write_site(self:writer_for(event, site.needs.system_wide or false), site, plan, write)
  end
end

---@param plan xperf.SpanPlan
function Compiler:write_ends(plan)
  for _, site in ipairs(plan.declared.drop) do
    self:at_each_event(site, plan, function(writer) writer:add({ op = "drop", slot = 0, index = plan.index }) end)
  end
  for _, site in ipairs(plan.declared.to) do
    self:at_each_event(site, plan, function(writer)
      local not_open = writer:jump("end", 0, plan.index)
      self:write_additions(writer, plan)
      writer:place(not_open)
    end)
  end
end

---@param plan xperf.SpanPlan
---@param waiting xperf.StepWriter
function Compiler:write_starts(plan, waiting)
  for _, site in ipairs(plan.declared.from) do
    self:at_each_event(site, site.again ~= "ignore" and plan or nil, function(writer)
      if site.again == "abandon" then
        local not_open = writer:jump("end", 0, plan.index)
        self:write_unfinished(writer, plan)
        writer:place(not_open)
      end
      write_start(writer, plan, START_OPS[site.again])
    end)
    if plan.declared.partial and site.event == WAITING.name and not site.needs.args and self.events_of(site)[1] then
      self:write_site(waiting, site, nil, function(writer) write_start(writer, plan, "start") end)
    end
  end
end

---@param declared xperf.SpanDeclaration
---@return boolean
local function is_by_thread(declared)
  for _, sites in ipairs({ declared.from, declared.to, declared.drop }) do
    for _, site in ipairs(sites) do
      local key = site.key[1]
      if site.key[2] or key.op ~= "name" or key.name ~= "tid" or key.scope == "fields" then return false end
    end
  end
  return true
end

---@param plan xperf.SpanPlan
---@return xperf.SpanShape
function Compiler:shape_of(plan)
  local declared = plan.declared
  local writer = steps.writer(nil, self.arch)
  if declared.partial then self:write_unfinished(writer, plan) end
  return {
    key_count = plan.key_count, kept_count = #plan.kept, limit = declared.limit,
    by_thread = is_by_thread(declared), add_unfinished = writer.steps,
  }
end

---Raises at the script's line if an expression does not suit its event.
---@param declarations xperf.Declarations
---@param events_of fun(site: xperf.SumSite): xperf.SummedEvent[] The same event has to be the same object.
---@param arch string Whose system calls are meant.
---@param chosen? xperf.SumNode Which tasks count, where no filter hides the others' events.
---@return xperf.CompiledSums
function compile.sums(declarations, events_of, arch, chosen)
  local self = setmetatable({
    arch = arch, events_of = events_of, writers = {}, wide_writers = {},
    programs = {}, spans = {}, sums = {}, key_types = {}, chosen = chosen,
  }, Compiler)
  if chosen then
    self.cuts = #declarations.sums + 1
    self.sums[self.cuts] = { key_count = 0, combines = {}, limit = ROWS_OF_CUTS }
  end
  for i, sum in ipairs(declarations.sums) do
    self.sums[i], self.key_types[i] = { key_count = #sum.keys, combines = sum.combines, limit = sum.limit }, {}
    local addition = addition_of(sum, i, function(node) return node end)
    for _, site in ipairs(sum.sites) do
      self:at_each_event(site, nil, function(writer) self:write_addition(writer, addition, 0) end)
    end
  end
  local waiting = steps.writer(WAITING, arch)
  for i, declared in ipairs(declarations.spans) do
    local plan = self:plan_span(declared, i, declarations.sums)
    -- Ends come first, so that one event can end a span and start the next.
    self:write_ends(plan)
    self:write_starts(plan, waiting)
    self.spans[i] = self:shape_of(plan)
  end
  self.waiting = waiting.steps
  return self
end

return compile
