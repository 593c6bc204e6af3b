---Manual pages in roff, from the commands' option tables.
local help = require("xperf.command.help")
local loader = require("xperf.module.loader")
local options = require("xperf.command.options")
local registry = require("xperf.command.registry")
local schema = require("xperf.module.schema")

local manual = {}

local ESCAPES = {
  ["\\"] = "\\e", ["-"] = "\\-", ["'"] = "\\(aq", ['"'] = "\\(dq", ["`"] = "\\(ga", ["^"] = "\\(ha", ["~"] = "\\(ti",
}
local ENVIRONMENT = {
  { "XPERF_PATH", "Folders to search for modules first, separated by colons" },
  { "XPERF_THREADS", "How many threads read a recording; by default one for each CPU, up to 16" },
  { "DEBUGINFOD_URLS", "Servers to ask for missing debug information" },
  { "PAGER", "The program that shows long text on a terminal" },
  { "NO_COLOR", "Turns colour off" },
  { "SYSFS_PATH, PERF_CPUID", "Stand in for /sys and the processor's identity, as they do for perf" },
}

---Characters that a person copies to a shell stay ASCII, and no line starts a request.
---@param text string
---@return string
local function escaped(text)
  return "\\&" .. text:gsub("%p", ESCAPES):gsub("\n", "\n\\&")
end

---@param term string
---@param meaning string
---@return string
local function item(term, meaning)
  return (".TP\n\\fB%s\\fR\n%s"):format(escaped(term), escaped(meaning))
end

---@param name string
---@param about string
---@param usages string[]
---@return string[] lines
local function begin(name, about, usages)
  return {
    ('.TH %s 1 "" "xperf %s" "xperf manual"'):format(name:upper(), require("xperf.host").version),
    ".nh\n.ad l\n.SH NAME", ("%s \\- %s"):format(name, escaped(about)),
    ".SH SYNOPSIS", (escaped(table.concat(usages, "\n")):gsub("\n", "\n.br\n")),
  }
end

---@param lines string[]
---@param related string
---@return string
local function finish(lines, related)
  return ("%s\n.SH SEE ALSO\n\\fB%s\\fR(1), and the full manual in \\fIPREFIX\\fR/share/doc/xperf\n")
    :format(table.concat(lines, "\n"), related)
end

---@param name string A command.
---@return string
function manual.page(name)
  local command = registry.find(name) or require("xperf.module.guard").unknown("command", name, registry.names())
  local usages = {}
  for i, usage in ipairs(command.usage) do usages[i] = ("xperf %s %s"):format(name, usage) end
  local lines = begin("xperf-" .. name, command.about, usages)
  lines[#lines + 1] = ".SH OPTIONS"
  for _, option in ipairs(options.all(command)) do
    local flags = table.concat({ help.synopsis(option), unpack(option.aliases or {}) }, ", --")
    lines[#lines + 1] = item(flags, help.description(option))
  end
  if command.examples then
    lines[#lines + 1] = (".SH EXAMPLES\n.nf\n%s\n.fi"):format(escaped(table.concat(command.examples, "\n")))
  end
  if command.lacks then
    local flags = command.lacks:match("^%s*(.-)%s*$"):gsub("/%a", ""):gsub("%S+", "--%0"):gsub("%s+", ", ")
    lines[#lines + 1] = ".SH DIFFERENCES FROM PERF\nThese flags are refused:\n" .. escaped(flags)
  end
  return finish(lines, "xperf")
end

---@return string
function manual.overview()
  local lines = begin("xperf", "a Lua-scriptable profiler for Linux", { "xperf COMMAND [OPTIONS]", "xperf --version" })
  lines[#lines + 1] = ".SH COMMANDS"
  for _, name in ipairs(registry.names()) do
    lines[#lines + 1] = item(("xperf-%s(1)"):format(name), assert(registry.find(name)).about)
  end
  lines[#lines + 1] = ".SH MODULES\n" .. escaped(("A module is a .lua or .yaml file in a folder named for its kind: "
    .. "%s. xperf looks for those folders in XPERF_PATH, ~/.config/xperf, /etc/xperf and PREFIX/share/xperf, in "
    .. "that order."):format(table.concat(schema.keys(loader.kinds), ", ")))
  lines[#lines + 1] = ".SH ENVIRONMENT"
  for _, variable in ipairs(ENVIRONMENT) do lines[#lines + 1] = item(variable[1], variable[2]) end
  return finish(lines, "perf")
end

return manual
