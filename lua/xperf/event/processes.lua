---The family tree of the running processes, from /proc.
local lists = require("xperf.lists")
local system = require("xperf.core.system")

---@alias xperf.Process {pid: integer, name: string}

local processes = {}

---@return integer[] pids
function processes.all()
  local pids = {}
  for _, name in ipairs(system.list_folder("/proc")) do pids[#pids + 1] = tonumber(name:match("^%d+$") or "") end
  return pids
end

---@return table<integer, xperf.Process[]> children By their parent. Those that have ended are left out.
local function children_by_parent()
  local children = {}
  for _, pid in ipairs(processes.all()) do
    local line = system.read_file(("/proc/%d/stat"):format(pid)) or ""
    local name, rest = line:match("^%d+ %((.*)%) (.*)")
    local fields = lists.words(rest or "")
    local state, parent, threads = fields[1], tonumber(fields[2]), tonumber(fields[18])
    -- A process whose first thread has ended reads as a zombie, while its other threads run on.
    if parent and (state ~= "Z" or threads > 1) then
      children[parent] = children[parent] or {}
      table.insert(children[parent], { pid = pid, name = name })
    end
  end
  return children
end

---The children of some processes, their children, and so on. xperf and the command that it runs are left out, since
---they descend from the shell that a user may have named.
---@param roots integer[]
---@return xperf.Process[] descendants Parents before their children, and none of the roots.
function processes.descendants(roots)
  local children, found = children_by_parent(), {}
  local seen, queue = lists.set(roots), lists.copy(roots)
  seen[system.own_pid() or 0] = true
  for _, parent in ipairs(queue) do
    for _, child in ipairs(children[parent] or {}) do
      if not seen[child.pid] then
        seen[child.pid] = true
        table.insert(queue, child.pid)
        table.insert(found, child)
      end
    end
  end
  return found
end

return processes
