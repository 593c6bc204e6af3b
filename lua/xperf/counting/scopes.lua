---What readings are summed by: everything, a node, socket, die, core, CPU or thread.
local scopes = {}

---@class xperf.CountedTask
---@field tid integer
---@field pid? integer
---@field comm? string Its last name.
---@field order? integer

---One value of a scope, such as a core. A thread's is its task.
---@class xperf.ScopeKey
---@field order number
---@field label? string As perf prints it.

---@class xperf.ScopeKind
---@field name string
---@field columns xperf.Column[]
---@field key_of fun(cell: {cpu: integer?, task: xperf.CountedTask?}): xperf.ScopeKey|xperf.CountedTask
---@field counts_cpus? boolean perf prints how many CPUs each row sums.

-- The fields of a CPU's place that name the scope, then perf's label.
local BY_PLACE = {
  cpu = { "cpu", label = "CPU%d" },
  core = { "socket", "die", "core", label = "S%d-D%d-C%d" },
  die = { "socket", "die", label = "S%d-D%d" },
  socket = { "socket", label = "S%d" },
  node = { "node", label = "N%d" },
}

---@param name string
---@param machine xperf.Machine
---@return xperf.ScopeKind
local function by_place(name, machine)
  local fields, places, keys, columns = BY_PLACE[name], machine.topology(), {}, {}
  for i, field in ipairs(fields) do columns[i] = { name = field, format = "id" } end
  local function key_of(cell)
    local place = places[cell.cpu] or name == "cpu" and cell.cpu and { cpu = cell.cpu }
      or require("xperf.fail")("these counts do not belong to known CPUs, so they cannot be shown per %s", name)
    local key, ids = { order = 0 }, {}
    for i, field in ipairs(fields) do
      key[field], ids[i], key.order = place[field], place[field], key.order * 2 ^ 17 + place[field]
    end
    key.label = fields.label:format(unpack(ids))
    keys[key.label] = keys[key.label] or key
    return keys[key.label]
  end
  return { name = name, columns = columns, key_of = key_of, counts_cpus = name ~= "cpu" }
end

---@param name? "global"|"thread"|"cpu"|"core"|"die"|"socket"|"node"
---@param machine? xperf.Machine This one by default.
---@return xperf.ScopeKind
function scopes.kind(name, machine)
  if BY_PLACE[name] then return by_place(name --[[@as string]], machine or require("xperf.event.cpus")) end
  if name ~= "thread" then
    local everything = { order = 0 }
    return { name = "global", columns = {}, key_of = function() return everything end }
  end
  return {
    name = name, columns = { { name = "comm" }, { name = "pid", format = "id" }, { name = "tid", format = "id" } },
    key_of = function(cell)
      return cell.task or require("xperf.fail")("these counts belong to CPUs, so they cannot be shown per thread")
    end,
  }
end

---@param key table A scope's.
---@return string? label
function scopes.label(key)
  return key.label or key.comm and (key.tid == -1 and key.comm or ("%s-%d"):format(key.comm, key.tid))
end

return scopes
