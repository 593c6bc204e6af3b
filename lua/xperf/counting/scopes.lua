---What readings are summed by: everything, a node, socket, die, core, CPU or thread.
local fail = require("xperf.fail")

local scopes = {}

---Where a counter counts: on a CPU, by its number, or in a task.
---@alias xperf.Where integer|xperf.CountedTask

---@class xperf.CountedTask
---@field tid integer
---@field pid? integer
---@field comm? string Its last name.
---@field order? integer Of birth.

---One value of a scope, such as a core, with a field for each of its kind's columns. A thread's is its task.
---@alias xperf.Scope table

---@class xperf.ScopeKind
---@field name "global"|"thread"|"cpu"|"core"|"die"|"socket"|"node"
---@field columns xperf.Column[]
---@field of fun(where: xperf.Where?): xperf.Scope
---@field of_cpus? boolean Its scopes are sets of CPUs.

-- The fields of a CPU's place that name the scope, then perf's label.
local BY_PLACE = {
  cpu = { "cpu", label = "CPU%d" },
  core = { "socket", "die", "core", label = "S%d-D%d-C%d" },
  die = { "socket", "die", label = "S%d-D%d" },
  socket = { "socket", label = "S%d" },
  node = { "node", label = "N%d" },
}

local EVERYTHING = { order = 0 }

---@type xperf.ScopeKind
scopes.GLOBAL = { name = "global", columns = {}, of = function() return EVERYTHING end }

---@type xperf.ScopeKind
local THREAD = {
  name = "thread", columns = { { name = "comm" }, { name = "pid", format = "id" }, { name = "tid", format = "id" } },
  of = function(where)
    return type(where) == "table" and where or fail("these counts belong to CPUs, so they cannot be shown per thread")
  end,
}

---@param name string
---@param machine xperf.Machine
---@return xperf.ScopeKind
local function by_place(name, machine)
  local fields, places, by_label, columns = BY_PLACE[name], machine.topology(), {}, {}
  for i, field in ipairs(fields) do columns[i] = { name = field, format = "id" } end
  local function scope_of(cpu)
    local place = places[cpu] or name == "cpu" and type(cpu) == "number" and { cpu = cpu }
      or fail("these counts do not belong to known CPUs, so they cannot be shown per %s", name)
    local scope, ids = { order = 0 }, {}
    for i, field in ipairs(fields) do
      scope[field], ids[i], scope.order = place[field], place[field], scope.order * 2 ^ 17 + place[field]
    end
    scope.label = fields.label:format(unpack(ids))
    by_label[scope.label] = by_label[scope.label] or scope
    return by_label[scope.label]
  end
  return { name = name, columns = columns, of = scope_of, of_cpus = true }
end

---@param name? string Global by default.
---@param machine? xperf.Machine This one by default.
---@return xperf.ScopeKind
function scopes.kind(name, machine)
  if BY_PLACE[name] then return by_place(name --[[@as string]], machine or require("xperf.event.cpus")) end
  return name == "thread" and THREAD or scopes.GLOBAL
end

---@param scope xperf.Scope
---@return string? label As perf prints it.
function scopes.label(scope)
  return scope.label or scope.comm and (scope.tid == -1 and scope.comm or ("%s-%d"):format(scope.comm, scope.tid))
end

---Some events give a whole package's count on each of its CPUs, of which only the first may be taken.
---@param machine? xperf.Machine
---@return fun(event: xperf.CountedEvent, where: xperf.Where): boolean is_repeat
function scopes.package_repeats(machine)
  local places, first_cpus = nil, {}
  return function(event, where)
    if not event.per_pkg or type(where) ~= "number" then return false end
    places = places or (machine or require("xperf.event.cpus")).topology()
    local package = ("%d %s"):format(event.index, (places[where] or {}).socket)
    first_cpus[package] = first_cpus[package] or where
    return first_cpus[package] ~= where
  end
end

return scopes
