---Prints the top-down nodes of one scope as an indented tree, and what to do next.
local ansi = require("xperf.ansi")
local lines = require("xperf.counting.lines")
local lists = require("xperf.lists")
local text = require("xperf.core.text")

---@param name string
---@param use xperf.MetricUse
---@return string? event As `record -e` takes it, if this machine has it.
local function to_sample(name, use)
  name = name:gsub("_PS$", "") -- Intel's mark for an event's precise form
  local event = use.pmu and ("%s/%s/"):format(use.pmu, name) or name .. ":"
  return name:find("^[%w_.-]+$") and require("xperf.event").find(event .. "P")[1] and event .. "P" or nil
end

---@param result table
---@param deepest integer The last level that is shown.
---@return string[]
local function advice(result, deepest)
  local events, said = {}, {}
  for _, name in ipairs(result.sample or {}) do events[#events + 1] = to_sample(name, result.use) end
  said[1] = events[1] and "to find the code: xperf record -e " .. table.concat(events, ",")
  local groups = result.use.linked.metric.next_groups or {}
  said[#said + 1] = groups[1] and "to look closer: xperf stat -M " .. table.concat(groups, ",")
  if not said[1] and deepest == 1 then said[1] = "to look closer: add --td-level 2" end
  return said
end

---@param result table
---@return string
local function remark(result)
  if not result.value then return ("(%s)"):format(result.reason) end
  return (result.bottleneck and "<== bottleneck" or result.flag == "warn" and "above its threshold" or "")
    .. (result.flag == "out of range" and " (out of range)" or "")
end

---@param output xperf.Sink
---@param results table[] In the order of the tree.
---@param prefix string
return function(output, results, prefix)
  local labels, width, advised, deepest = {}, 0, {}, 1
  for i, result in ipairs(results) do
    local use = result.use
    labels[i] = text.inert(("  "):rep(math.min(use.linked.metric.level, 10) - 1) .. lines.name(use)
      .. (use.binding.cgroup and "  " .. use.binding.cgroup or ""))
    width, deepest = math.max(width, text.width(labels[i])), math.max(deepest, use.linked.metric.level)
  end
  for i, result in ipairs(results) do
    local said = text.inert(remark(result))
    local line = ("%18s %-4s %s"):format(result.value and ("%.1f"):format(result.value) or "-",
      text.inert(result.use.linked.metric.unit), labels[i])
      .. (said ~= "" and (" "):rep(width + 2 - text.width(labels[i])) .. said or "")
    local marked = output.colour and (result.flag or result.bottleneck)
    output:write(prefix .. ansi.paint(line, marked and "yellow") .. "\n")
    if result.bottleneck then lists.append(advised, advice(result, deepest)) end
  end
  for _, step in ipairs(advised) do output:write(("%s%24s%s\n"):format(prefix, "", text.inert(step))) end
end
