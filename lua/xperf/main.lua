---Runs one command line and returns the exit status.
local fail = require("xperf.fail")
local options = require("xperf.command.options")
local registry = require("xperf.command.registry")

local USAGE_STATUS, CLOSED_PIPE_STATUS = 2, 128 + 13

-- perf's commands whose work is done another way.
local INSTEAD = {
  trace = "try 'xperf script -s syscalls -- COMMAND'", sched = "try 'xperf script -s runqueue -- COMMAND'",
  probe = "name a function as an event, as in -e uprobe:./app:parse", evlist = "try 'xperf report --header-only'",
  mem = "record with -d -W, then try 'xperf report --mem-mode'", inject = "JIT dumps are read as they are",
  archive = "xperf's recordings carry their names", lock = "for a program's locks, try 'xperf script -s locks'",
}

---@param text string
---@return integer
local function say(text)
  local output = require("xperf.core.sink").descriptor(1)
  output:write(text)
  output:close()
  return 0
end

local function start_jit()
  if os.getenv("XPERF_JIT") ~= "off" then jit.on() end
end

---@return string
local function overview()
  local lines = { "xperf: a Lua-scriptable profiler for Linux\n", "Usage: xperf COMMAND [OPTIONS]\n" }
  for _, name in ipairs(registry.names()) do
    lines[#lines + 1] = require("xperf.core.text").inert(("  %-9s %s"):format(name, registry.about(name)))
  end
  return table.concat(lines, "\n") .. "\n\n'xperf COMMAND --help' lists a command's options.\n"
end

---@param arguments string[]
---@param outcome {name: string?, status: integer, strict: boolean?} Says who failed, and how, if this raises.
---@return integer
local function dispatch(arguments, outcome)
  local name = table.remove(arguments, 1)
  if name == "help" and arguments[1] == "--man" then
    return say(require("xperf.packaging.manual").page(arguments[2] or fail("name the command, after --man")))
  end
  if name == "help" and arguments[1] then name, arguments = arguments[1], { "--help" } end
  if not name or name == "help" or name == "--help" or name == "-h" then return say(overview()) end
  if name == "--version" or name == "-v" or name == "version" then
    return say(("xperf version %s\n"):format(require("xperf.host").version))
  end
  if name == "--complete" then return say(require("xperf.packaging.complete")(arguments)) end
  local command = registry.find(name)
  if not command and INSTEAD[name] then fail("there is no '%s'; %s", name, INSTEAD[name]) end
  command = command or fail("%s", require("xperf.suggest").unknown("command", name, registry.names()))
  outcome.name = name
  if command.variant then
    start_jit() -- a script runs code of its own as it loads
    command = command.variant(arguments) or command
  end
  local values, words = options.parse(command, arguments)
  local subcommand = command.subcommands and not values.after_dashes and command.subcommands[words[1]]
  if subcommand then
    local own = subcommand()
    name = name .. " " .. table.remove(words, 1)
    outcome.status = command.failure_status or 1
    values, words = require("xperf.command.subcommands")(command, own, name, values, words)
    command = own
  end
  if values.help then return say(require("xperf.command.help").text(name, command)) end
  outcome.status, outcome.strict = command.failure_status or 1, values.strict
  start_jit()
  local write_map = os.getenv("XPERF_JIT") == "map" and require("xperf.command.jit_map")()
  local status = command.run(values, words) or 0
  if write_map then write_map() end
  if status == 0 then require("xperf.core.sink").flush_prints() end -- a failure stands, whatever became of the output
  return status
end

---Lets `require` find a site's `lib/`, after xperf's own library and before the system's.
local function add_library_loaders()
  local function loader(name)
    return function(module)
      if not (module .. "."):find("^xperf%.") then return require("xperf.module.library")[name](module) end
    end
  end
  table.insert(package.loaders, 3, loader("find"))
  table.insert(package.loaders, loader("suggest"))
end

---@param arguments string[]
---@return integer
return function(arguments)
  -- Scripts and wide layouts make more traces than LuaJIT's defaults hold.
  jit.opt.start("maxtrace=8000", "maxmcode=16384", "sizemcode=256", "maxside=400")
  -- Compiling a loop or a branch costs as much as running it hundreds of times. And LuaJIT retries a branch that it
  -- cannot compile until that has been taken 255 times, so a late first try also means few failures.
  jit.opt.start("hotloop=200", "hotexit=200")
  -- Before July 2023, LuaJIT on arm64 pairs two accesses at negative offsets into an illegal instruction.
  if jit.arch == "arm64" then jit.opt.start("-fuse") end
  jit.off() -- compiling the loops that load a command and read its options costs more than it saves
  add_library_loaders()
  local outcome = { status = USAGE_STATUS }
  local ok, result = xpcall(dispatch, function(problem)
    return require("xperf.command.traceback")(problem)
  end, arguments, outcome)
  if ok then return result end
  if result == require("xperf.core.sink").CLOSED then
    -- Success would pass for the workload's status, or for a result that has no notes.
    return (outcome.strict or require("xperf.core.workload").forked) and CLOSED_PIPE_STATUS or 0
  end
  local message = require("xperf.core.text").inert_lines(tostring(result))
  -- A message that starts with file:line stays at the start, where editors look for it.
  local speaker = outcome.name and "xperf " .. outcome.name or "xperf"
  io.stderr:write(message:find("^[^\n:]+:%d+: ") and "" or speaker .. ": ", message, "\n")
  local interrupt = require("xperf.core.system").interrupted()
  return interrupt and 128 + interrupt or outcome.status
end
