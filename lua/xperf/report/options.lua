---`xperf.options`: the flags that commands share, in groups, so that a site's command can take them too.
local guard = require("xperf.module.guard")
local input = require("xperf.samples.input")
local maps = require("xperf.maps")
local present = require("xperf.formats.present")

local function is_graph_style(word) return require("xperf.query.graphs").is_style(word) end

---@type table<string, fun(): xperf.Option[]>
local GROUPS = {}

function GROUPS.layout()
  return {
    { name = "layout", value = "NAME|FILE", complete = "layouts", about = "The report's layout" },
    { name = "sort", short = "s", value = "KEY,...", list = true, complete = "keys",
      about = "Group by these keys; +KEY adds to the layout's" },
    { name = "where", value = "KEY=GLOB,...", repeats = true, about = "Only samples whose key matches; !GLOB negates" },
    { name = "percent-limit", value = "PERCENT", type = "number", about = "Hide rows under this share" },
    { name = "percentage", value = "BASE", choices = { "absolute", "relative" }, default = "absolute",
      about = "Whether shares are of all samples or of those that the filters keep" },
  }
end

function GROUPS.columns()
  return {
    { name = "fields", value = "COLUMN,...", list = true,
      about = "Show these measures, metrics and keys; +COLUMN adds" },
    { name = "param", value = "NAME=NUMBER,...", list = true, about = "Set parameters of metrics" },
    { name = "show-nr-samples", short = "n", about = "Show the number of samples" },
    { name = "show-total-period", about = "Show the sum of periods" },
    { name = "show-cpu-utilization", about = "Show the kernel's and the user's share of each row" },
    { name = "children", about = "Also bill each function for what it calls; the default where there are stacks" },
    { name = "hierarchy", short = "H", about = "Nest each key under the one before" },
    { name = "group", about = "Put all events side by side; --no-group also parts grouped ones" },
    { name = "inline", default = true, about = "Inlined calls are frames; on unless --no-inline" },
  }
end

function GROUPS.graphs()
  return {
    { name = "call-graph", short = "g", value = "STYLE,...", bare = "graph", accepts = is_graph_style,
      about = "graph, fractal, flat, folded or none; a threshold in percent; a limit; caller or callee; "
        .. "function, address or srcline; percent, period or count" },
    { name = "inverted", short = "G", about = "Call graphs go from callers to callees" },
  }
end

function GROUPS.formats() return present.options() end

function GROUPS.exports()
  return {
    present.options("html", "folded", "pprof", "speedscope", "firefox"),
    { name = "event", value = "NAME", about = "In the formats that hold stacks, only this event" },
    { name = "embed-source", about = "Put the text of sampled source lines into the HTML page" },
  }
end

function GROUPS.filters() return input.filter_options({}) end
function GROUPS.symbols() return input.symbol_options end
function GROUPS.stacks() return require("xperf.stacks.shape").options end
function GROUPS.annotate() return require("xperf.annotate.options") end
function GROUPS.record() return require("xperf.record.options").all({}) end

---Adds the options of a list, which may hold further lists.
---@param options table
---@param found xperf.Option[]
---@return xperf.Option[] found
local function flattened(options, found)
  for _, entry in ipairs(options) do
    if entry.name then found[#found + 1] = maps.copy(entry) else flattened(entry, found) end
  end
  return found
end

---A group of the shipped commands' flags, for a command's list of options. `xperf.report` knows what they mean.
---@param group "layout"|"columns"|"graphs"|"filters"|"stacks"|"symbols"|"annotate"|"record"|"formats"|"exports"
---@param changes? table<string, table|false> By an option's name: fields to change, or false to leave it out.
---@return xperf.Option[]
return function(group, changes)
  local options = flattened((GROUPS[group] or guard.unknown("group of options", group, GROUPS))(), {})
  local kept, names = {}, {}
  for _, option in ipairs(options) do
    local change = (changes or {})[option.name]
    names[option.name] = true
    for field, value in pairs(change or {}) do option[field] = value end
    option.short = option.short or nil
    if change ~= false then kept[#kept + 1] = option end
  end
  guard.keys(changes or {}, names, "option")
  return kept
end
