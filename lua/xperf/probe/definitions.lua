---Defines probes in tracefs, in a group of this process's own. engine/probes/guardian.c removes them.
local descriptor = require("xperf.core.descriptor")
local fail = require("xperf.fail")
local fetcher = require("xperf.core.fetcher")
local system = require("xperf.core.system")
local tracefs = require("xperf.core.tracefs")

local definitions = {}

local group, guardian, count = nil, nil, 0

---Removes what is left of an xperf that was killed together with its guardian.
---@param prefix string
local function remove_orphans(prefix)
  for _, name in ipairs(system.list_folder(tracefs.path() .. "/events")) do
    local pid = name:match("^" .. prefix .. "(%d+)$")
    if pid and (name == group or not system.status("/proc/" .. pid)) then
      fetcher.remove_probes(tracefs.path(), name)
    end
  end
end

---@return integer pid Of a process that does nothing for as long as xperf runs.
function definitions.guardian()
  if not guardian then
    local prefix = ("xperf_%.0f_"):format(assert(system.status("/proc/self/ns/pid")).inode)
    group = prefix .. assert(system.own_pid())
    remove_orphans(prefix)
    guardian = fetcher.guard(tracefs.path(), group)
  end
  return guardian
end

---@param kind "uprobe"|"kprobe"
---@return boolean
function definitions.supports(kind)
  return system.status(("%s/%s_events"):format(tracefs.path(), kind)) ~= nil
end

---How tracefs writes an expression, if it can do so. It cannot say that a number could not be read, so numbers come
---only from registers, the stack and the program's variables.
---@param field xperf.FetchedField
---@param value xperf.Steps
---@param offset integer Of the place, in its file.
---@return string?
function definitions.fetch_text(field, value, offset)
  local text, size = nil, 8
  for i, step in ipairs(value) do
    local is_safe = field.fetch == "string" or i == 3 and (text == "%sp" or text == "%bp" or text == "%x29")
    local is_at_ip = text == "%ip" or text == "%pc"
    if step.register then
      text = "%" .. step.register
    elseif step.op == "constant" then
      text = "\\" .. tostring(step.operand):match("^%-?%d+")
    elseif step.op == "read_user" and is_at_ip then
      text, size = "@+" .. offset + step.operand, step.size
    elseif step.op == "read_user" and is_safe and size == 8 then
      text, size = ("%+d(%s)"):format(step.operand, text), step.size
    elseif step.extends then
      size = value[1].op == "constant" and size or math.min(size, step.extends)
    elseif step.op ~= "context" then
      return nil
    end
  end
  if not text then return nil end
  if field.fetch == "string" then return size == 8 and ("+0(%s):string"):format(text) or nil end
  return field.fetch == "number" and field.size <= size
    and ("%s:%s%d"):format(text, field.is_signed and "s" or "u", 8 * field.size) or nil
end

---@param file integer
---@param line string
local function write(file, line)
  local problem = descriptor.write(file, line .. "\n")
  if problem then fail("the kernel refuses the probe (%s); %s/error_log may say why", problem, tracefs.path()) end
end

---@param kind "uprobe"|"kprobe"
---@param is_return boolean Only for a kernel function.
---@param sites {path: string?, place: string, arguments: string?}[] The event fires at each.
---@return integer id Of the tracepoint.
function definitions.add(kind, is_return, sites)
  local file, problem = descriptor.open(("%s/%s_events"):format(tracefs.path(), kind), true)
  if not file then fail("probes need root (%s: %s); use sudo", tracefs.path(), problem) end
  count = count + 1
  local name, opened = "probe" .. count, { file }
  local ok, failure = pcall(function()
    definitions.guardian()
    for _, site in ipairs(sites) do
      -- A descriptor stands for the path, which may hold spaces.
      if site.path and not opened[site.path] then
        opened[site.path] = descriptor.open(site.path) or fail("cannot open %s", site.path)
      end
      local path = site.path and ("/proc/self/fd/%d:"):format(opened[site.path]) or ""
      write(opened[1], ("%s:%s/%s %s%s %s"):format(is_return and "r"
        or "p", group, name, path, site.place, site.arguments
        or ""))
    end
  end)
  for _, fd in pairs(opened) do descriptor.close(fd) end
  if not ok then error(failure, 0) end
  return assert(tracefs.id(group .. ":" .. name))
end

return definitions
