---`xperf script -s`: a command of its own for each script, with that script's options.
local fail = require("xperf.fail")
local input = require("xperf.samples.input")
local command_options = require("xperf.command.options")
local maps = require("xperf.maps")
local sources = require("xperf.script.sources")

local command = {}

---@type xperf.Option
command.option = {
  name = "script", short = "s", value = "NAME|FILE", complete = "scripts",
  about = "Run a Lua script's hooks, on a recording or live; add --help for its options",
}

---@type xperf.Option
local SUM_IN = {
  name = "sum-in", value = "kernel|engine", choices = { "kernel", "engine" },
  about = "Where a live run works out the script's declared sums; by default in the kernel if it can",
}

local OUTPUT =
  { name = "output", short = "o", value = "FILE", complete = "file", about = "Write the tables to this file" }

---@param own xperf.DeclaredOption[] These come first, and hide xperf's of the same name.
---@return xperf.Option[]
local function option_table(own)
  local options, taken = {}, {}
  for _, group in ipairs({
    own, { command.option, input.file_option, OUTPUT },
    require("xperf.formats.present").options("html", "folded", "pprof", "speedscope", "firefox"),
    sources.live_options(), { SUM_IN },
    input.filter_options({ comms = "c", symbols = "S", cpu = "C" }), require("xperf.stacks.shape").options,
    input.symbol_options,
  }) do
    for _, option in ipairs(group) do
      options[#options + 1], taken[option.name] = not taken[option.name] and option or nil, true
    end
  end
  return options
end

---Takes the script's own values out of the command's.
---@param own xperf.DeclaredOption[]
---@param values table<string, any>
---@return table<string, any>
local function take_own(own, values)
  local given = {}
  for _, option in ipairs(own) do
    local key = command_options.key_of(option)
    given[option.key], values[key] = values[key], nil
  end
  return given
end

---@param arguments string[]
---@return string? word What follows -s.
function command.script_word(arguments)
  for i, argument in ipairs(arguments) do
    if argument == "--" then return nil end
    if argument:find("^%-[af]*s$") or argument == "--script" then return arguments[i + 1] end
    local attached = argument:match("^%-s(.+)") or argument:match("^%-%-script=(.*)")
    if attached then return attached end
  end
end

---@param word string
---@param arguments string[]
---@return xperf.Command
function command.of(word, arguments)
  if word:lower():find("%.p[yl]$") then fail("%s is a script for perf; xperf's are in Lua, and -g writes one", word) end
  local self = { usage = {}, lacks = require("xperf.script.text").lacks }
  local wants_help = false
  require("xperf.core.exact_format") -- before the script can keep `string.format` in a local
  local output = require("xperf.script.output").capture()
  local loaded, script = pcall(require("xperf.script.definition").with_values, function(own)
    self.options = option_table(own)
    local ok, values = pcall(command_options.parse, self, arguments)
    wants_help = ok and values.help
    -- A mistake on the command line is reported when that is parsed again, and not as the script's.
    local given = require("xperf.command.declared").placeholders(own)
    if ok then
      maps.merge(given, take_own(own, values))
      output.options = values
    end
    return given, ok and (values.attach or values.attach_thread or values.all_cpus) ~= nil
  end, function() return require("xperf.module.loader").load("scripts", word) end)
  if not loaded then
    output:abort(tostring(script))
    error(script, 0)
  end
  self.about, self.options = script.about, option_table(script.declared_options)
  for i, form in ipairs({ "[-i FILE]", "-- COMMAND [ARGS...]", "-p PID | -t TID | -a [-- COMMAND]" }) do
    self.usage[i] = ("-s %s [OPTIONS] %s"):format(word, form)
  end
  if wants_help and script.declarations then require("xperf.script.sums.files").record_names(script, {}) end
  self.examples = wants_help
    and { require("xperf.script.recipe").command(script), ("xperf script -s %s -i perf.data"):format(word) } or nil
  function self.run(options, words)
    -- Raises if a required option has only its stand-in.
    require("xperf.command.declared").values(script.declared_options, take_own(script.declared_options, options))
    output.options, output.script = options, script
    local is_live = sources.is_live(options, words)
    if options.sum_in and not script.declarations then fail("--sum-in is for a script that declares sums") end
    if options.sum_in and not is_live then fail("--sum-in is for a live run; add -- COMMAND, -p or -a") end
    return require("xperf.script.run")(script, options, is_live and words or nil, output)
  end
  return self
end

return command
