local command_options = require("xperf.command.options")
local fail = require("xperf.fail")
local hooks = require("xperf.script.command")
local input = require("xperf.samples.input")
local lists = require("xperf.lists")
local print_samples = require("xperf.script.printing")
local shape = require("xperf.stacks.shape")
local sources = require("xperf.script.sources")
local text = require("xperf.script.text")

---@type xperf.Command
local command

---Refuses every flag but these.
---@param options table<string, any>
---@param allowed string[] Long names, of which the first says what the command does.
local function allow_only(options, allowed)
  local is_allowed = lists.set(allowed)
  for _, option in ipairs(command_options.all(command)) do
    if options[command_options.key_of(option)] ~= option.default and not is_allowed[option.name] then
      fail("--%s does nothing with --%s; leave one out", option.name, allowed[1])
    end
  end
end

command = {
  about = "Run a Lua script on a recording or live, or print each sample",
  usage = { "[-s NAME|FILE] [OPTIONS] [-i FILE | -p PID | -a | -- COMMAND]", "-l | -g" },
  options = {
    input.file_option, hooks.option,
    { name = "list", short = "l", about = "List the scripts that -s can name" },
    { name = "gen-script", short = "g", value = "lua", bare = "lua",
      accepts = function(word) return not word:find("^%-") end,
      about = "Write xperf-script.lua, a first script for the recording's events" },
    { name = "output", short = "o", value = "FILE", complete = "file", about = "Write the samples to this file" },
    command_options.with_letters(sources.live_options(), { freq = "" }),
    require("xperf.formats.present").options(), text.options,
    { name = "metrics", short = "M", value = "NAME|GROUP|FILE,...", list = true, complete = "metrics",
      about = "What -F metric prints; by default the usual ratios that the sampled groups allow" },
    input.filter_options({ comms = "c", symbols = "S", cpu = "C" }), shape.options, input.symbol_options,
  },
  lacks = text.lacks,
  examples = {
    "xperf script -s syscalls -- make", "xperf script -s offcpu --help", "xperf script -F comm,tid,ip,sym -G",
    "xperf script -F +pid,+srcline --ns", "xperf script -F time,comm,sym,stack --format csv -o samples.csv",
    "xperf script -e page-faults -F comm,addr,ip,sym -- ls",
  },
  variant = function(arguments)
    local word = hooks.script_word(arguments)
    return word and hooks.of(word, arguments) or nil
  end,
  run = function(options, words)
    if options.script then fail("write -s %s apart from other flags", options.script) end
    if not options.gen_script and not options.list then return print_samples(options, words) end
    if words[1] then fail("unexpected '%s'; -l and -g take no command", words[1]) end
    if options.gen_script then allow_only(options, { "gen-script", "input" }) end
    if options.list then
      allow_only(options, { "list", "format", "strict" })
      local notes = {}
      local tables = { require("xperf.module.listing")("scripts", notes) }
      return require("xperf.formats.present").document({ tables = tables, notes = notes }, options)
    end
    return require("xperf.script.starter").write(input.open(options.input, options), options.gen_script)
  end,
}

return command
