---Commands as a kind of module: from what one declares to a command with help and completions, and on to its run.
local command_options = require("xperf.command.options")
local declared = require("xperf.command.declared")
local guard = require("xperf.module.guard")
local lists = require("xperf.lists")
local loader = require("xperf.module.loader")
local outlet = require("xperf.command.outlet")
local present = require("xperf.formats.present")
local schema = require("xperf.module.schema")
local sink = require("xperf.core.sink")
local traceback = require("xperf.command.traceback")

local commands = {}

---What `xperf.command` takes.
---@class xperf.CommandSpec
---@field run fun(options: table<string, any>, arguments: string[]): integer? Gets the options by name, and the other
---  words. It may return the exit status.
---@field about? string One line for `xperf --help`.
---@field options? table<string, xperf.OptionSpec> By name. Items of its list part are groups of xperf's own options.
---@field usage? string|string[] What follows `xperf NAME` in the help.
---@field examples? string|string[] Whole command lines.
---@field writes? boolean It gets `--format`, `--output` and `--strict` for `xperf.write`, unless this is false.
---@field runs_command? boolean Its flags end at the first ordinary word.
---@field subcommands? table<string, xperf.CommandSpec> Those that its first word may name, with options of their own.
---@field lacks? string Flags of perf to refuse by name, between spaces: each is `LONG` or `LONG/LETTER`.

local TEXT, SWITCH = { type = "string" }, { type = "boolean" }
local OUTPUT = { name = "output", short = "o", value = "FILE", complete = "file", about = "Write to this file" }

---@type xperf.Schema
commands.schema = { type = "record", fields = {
  run = { type = "function", required = true }, about = { type = "string", default = "A command" },
  options = { type = "any" }, usage = { type = "list", of = TEXT, default = { "[OPTIONS] [ARGUMENT...]" } },
  examples = { type = "list", of = TEXT }, writes = SWITCH, runs_command = SWITCH, lacks = TEXT,
  subcommands = { type = "map", of = { type = "any" } },
} }

---@param given any
---@param where xperf.Place
---@return xperf.DeclaredOption[] own
---@return table groups
local function split_options(given, where)
  if type(given) ~= "table" then where:fail("'options' must be names with values") end
  local by_name, groups = {}, {}
  for key, entry in pairs(given) do
    if type(key) == "string" then by_name[key] = entry end
  end
  for i, group in ipairs(given) do
    if type(group) ~= "table" then where:fail("declare each option by name, as in { top = { type = \"count\" } }") end
    groups[i] = group
  end
  return declared.declare(schema.check(declared.schema, by_name, where), where, { help = true }), groups
end

---Adds the flags of `xperf.write`, but for those whose names or letters the command has taken.
---@param options xperf.Option[]
local function add_writing_options(options)
  local taken = {}
  for _, option in ipairs(options) do taken[option.name], taken[option.short or ""] = true, true end
  if taken.format then return end
  for _, option in ipairs(lists.append({ OUTPUT }, present.options("html"))) do
    if not taken[option.name] then
      local letters = { [option.name] = taken[option.short] and "" or nil }
      table.insert(options, command_options.with_letters({ option }, letters)[1])
    end
  end
end

---All that a command writes to its `--output` goes into one file, which appears when the command has succeeded.
---@param run fun(): any
---@param flags table<string, any>
---@param output? xperf.Sink In place of the file.
---@return any
local function with_outlet(run, flags, output)
  function flags.open_output(wanted)
    if wanted.output ~= flags.output then return nil end
    output = output or flags.output and present.output(wanted)
    return output
  end
  outlet.defaults = flags
  local result = run()
  outlet.defaults = {}
  if output then output:close() end
  return result
end

---@param module xperf.Module
---@return xperf.Command
function commands.compile(module)
  local command = schema.check(commands.schema, module.value, module.place)
  local own, groups = split_options(command.options or {}, module.place:at("options"))
  local options = lists.append(lists.copy(own), command_options.all({ options = groups }))
  table.remove(options) -- --help, which every command gets
  if command.writes ~= false then add_writing_options(options) end
  local known, is_own = { after_dashes = true, help = true }, {}
  for _, option in ipairs(own) do is_own[option.name] = true end
  for _, option in ipairs(options) do known[option.key or command_options.key_of(option)] = true end
  local run = guard.located(command.run)

  command.options = options
  for name, spec in pairs(command.subcommands or {}) do
    -- Only the one that is used is compiled, which keeps start-up short.
    command.subcommands[name] = function()
      local place = module.place:at("subcommands"):at(name)
      return commands.compile({ name = name, path = module.path, value = spec, place = place })
    end
  end
  function command.run(values, words, test)
    local given, flags = {}, { on_document = test and test.on_document }
    for _, option in ipairs(own) do given[option.key] = values[command_options.key_of(option)] end
    for name, value in pairs(declared.values(own, given, "command")) do values[name] = value end
    for _, name in ipairs({ "format", "output", "strict", "quiet" }) do
      if not is_own[name] then flags[name] = values[name] end
    end
    -- xperf's own groups are read by code that also serves commands without them.
    if not groups[1] then setmetatable(values, { __index = guard.strict("option", known) }) end
    local status = with_outlet(function() return (run(values, words)) end, flags, test and test.output)
    return type(status) == "number" and status or 0
  end
  return command
end

---What a command did in a test.
---@class xperf.CommandResult
---@field status integer What its `run` returned, or 0.
---@field output string What it wrote with `xperf.write`.
---@field documents xperf.Document[] One for each such call.

---@param word string
---@param arguments? string[]
---@return xperf.CommandResult
function commands.try(word, arguments)
  local command, documents, memory = loader.load("commands", word), {}, sink.memory()
  local values, words = command_options.parse(command, lists.copy(arguments))
  local test = { output = memory, on_document = function(document) table.insert(documents, document) end }
  local outer = outlet.defaults
  local ok, result = xpcall(command.run, traceback, values, words, test)
  outlet.defaults = outer
  if not ok then error(result, 0) end
  return { status = result, output = memory:contents(), documents = documents }
end

return commands
