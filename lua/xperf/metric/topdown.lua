---The top-down tree: which metrics are in it, their order, and the path to the bottleneck.
local lists = require("xperf.lists")

local topdown = {}

local DEEPEST = 8
local RANKS = { frontend_bound = 1, bad_speculation = 2, backend_bound = 3, retiring = 4 }

---What tells a node from the others, in Intel's spelling and in perf's.
---@param name string
---@return string
local function key_of(name)
  return (name:lower():gsub("^tma_", ""))
end

---Makes a metric a node, in the groups under which perf and xperf look for one.
---@param metric xperf.Metric
---@param level integer
---@param parent? string
---@param sample? string[]
function topdown.enter(metric, level, parent, sample)
  metric.level, metric.parent, metric.sample = level, parent, sample
  metric.aliased = true
  local groups = { "TopdownL" .. level, "tma_L" .. level .. "_group" }
  groups[3] = parent and "tma_" .. key_of(parent) .. "_group" or level == 1 and "topdown" or nil
  metric.groups = lists.unique(lists.append(metric.groups, groups))
end

---The groups that `--td-level` stands for. A vendor's tree is taken whole, with none of the shipped levels.
---@param catalogue xperf.Catalogue
---@param level integer
---@return string[]
function topdown.groups(catalogue, level)
  local groups = {}
  if not catalogue.vendor_groups.topdownl1 then catalogue:add_shipped() end
  for i = 1, math.min(level, DEEPEST) do groups[#groups + 1] = catalogue.groups["topdownl" .. i] and "TopdownL" .. i end
  return groups
end

---@class xperf.TopdownNode
---@field item any
---@field rank number
---@field metric xperf.Metric
---@field [integer] xperf.TopdownNode Its children.

---A tree for each type of core. A node whose parent was not asked for is a root.
---@param items any[]
---@param metric_of fun(item: any): xperf.Metric, string? The metric, and the tree that it belongs to.
---@return xperf.TopdownNode[][] trees The roots of each.
local function grow(items, metric_of)
  local nodes, by_name, trees, by_tree = {}, {}, {}, {}
  for _, item in ipairs(items) do
    local metric, tree = metric_of(item)
    if metric.level then
      nodes[#nodes + 1] = { item = item, metric = metric, tree = tree or "" }
      by_name[(tree or "") .. " " .. key_of(metric.name)] = nodes[#nodes]
    end
  end
  for i, node in ipairs(nodes) do
    if not by_tree[node.tree] then by_tree[node.tree], trees[#trees + 1] = #trees + 1, {} end
    node.rank = (RANKS[key_of(node.metric.name)] or 5) + i / (#nodes + 1)
    local parent = by_name[node.tree .. " " .. key_of(node.metric.parent or "")]
    table.insert(parent and parent.metric.level < node.metric.level and parent or trees[by_tree[node.tree]], node)
  end
  for _, roots in ipairs(trees) do table.sort(roots, function(a, b) return a.rank < b.rank end) end
  return trees
end

---@param nodes xperf.TopdownNode[]
---@param list any[]
local function flatten(nodes, list)
  for _, node in ipairs(nodes) do
    list[#list + 1] = node.item
    flatten(node, list)
  end
end

---Orders the nodes depth first, before other metrics.
---@param all xperf.LinkedMetric[]
---@return xperf.LinkedMetric[]
function topdown.arrange(all)
  local ordered = {}
  for _, roots in ipairs(grow(all, function(linked) return linked.metric, linked.core end)) do
    flatten(roots, ordered)
  end
  for _, linked in ipairs(all) do ordered[#ordered + 1] = not linked.metric.level and linked or nil end
  return ordered
end

---The largest node above its threshold; with no thresholds, the largest that is not useful work.
---@param nodes xperf.TopdownNode[]
---@return xperf.TopdownNode?
local function worst(nodes)
  local found
  for _, node in ipairs(nodes) do
    local result = node.item
    local suspect = result.value and result.value > 0
      and (result.flag or not node.metric.warn and nodes[2] and key_of(node.metric.name) ~= "retiring")
    if suspect and (not found or result.value > found.item.value) then found = node end
  end
  return found
end

---Sets `bottleneck` on the deepest result that each tree's worst nodes lead to, with the events to `sample` there.
---@param results table[] The metrics of one scope.
function topdown.judge(results)
  local function metric_of(result)
    local use = result.use
    return use.linked.metric, ("%s %s %s"):format(use.pmu, use.binding.cgroup, use.binding.context)
  end
  for _, roots in ipairs(grow(results, metric_of)) do
    local node, last, sample = worst(roots), nil, nil
    while node do
      last, sample, node = node, (node.metric.sample or {})[1] and node.metric.sample or sample, worst(node)
    end
    if last then last.item.bottleneck, last.item.sample = true, sample end
  end
end

---@param names string[] A node's events to sample.
---@param pmu? string Its type of core.
---@return string? events Those that this machine has, as `record -e` takes them.
function topdown.events_to_record(names, pmu)
  local events = {}
  for _, written in ipairs(names) do
    local name = written:gsub("_PS$", "") -- Intel's mark for an event's precise form
    local event = pmu and ("%s/%s/P"):format(pmu, name) or name .. ":P"
    if name:find("^[%w_.-]+$") and require("xperf.event").find(event)[1] then table.insert(events, event) end
  end
  return events[1] and table.concat(events, ",")
end

return topdown
