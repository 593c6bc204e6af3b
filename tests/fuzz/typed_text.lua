-- The parsers of what people type. Each may refuse its input, but not with an error of Lua's own.
jit.off()
local dialects = require("xperf.metric.vendor.dialects")
local event = require("xperf.event")
local formula = require("xperf.metric.formula")
local loader = require("xperf.module.loader")
local parser = require("xperf.metric.parser")
local suggest = require("xperf.suggest")
local yaml = require("xperf.module.yaml")

local ROOT, TARGET = os.getenv("XPERF_TEST_ROOT"), os.getenv("XPERF_FUZZ_TARGET")

local function attempt(action, ...)
  local ok, result, second = xpcall(action, function(problem)
    local is_refusal = type(problem) == "string" and not problem:find("^[^%s']*/xperf/[%w_/]+%.lua:%d+: ")
      and not problem:find(": [^%s']*/xperf/[%w_/]+%.lua:%d+: ")
      and not problem:find("^%.%.%.[%w_/]+%.lua:%d+: ") and not problem:find("^bad argument")
    return not is_refusal and debug.traceback(tostring(problem))
  end, ...)
  if ok then return result, second end
  if result then error(result, 0) end
end

-- Nearly every input has an unknown name, and measuring it against all the known ones would take most of the time.
local nearest = suggest.nearest
function suggest.nearest(word, known) return nearest(word, { known[1] or next(known) }) end

-- For the same reason the events are few, and they are the same on every machine.
local function make_up_machine()
  package.path = ("%s/tests/?.lua;%s/tests/?/init.lua;%s"):format(ROOT, ROOT, package.path)
  local support, hardware = require("support"), require("support.hardware")
  local sysfs = hardware.sysfs("hybrid")
  local devices = "/bus/event_source/devices/"
  support.must(("cp -r %s%suncore_imc_* %s%s"):format(hardware.sysfs("xeon"), devices, sysfs, devices))
  for path, text in pairs({ ["uprobe/type"] = "8", ["uprobe/format/retprobe"] = "config:0", ["kprobe/type"] = "9",
    ["kprobe/format/retprobe"] = "config:0", ["uncore_imc_0/events/reads"] = "event=4,umask=?" }) do
    support.write(sysfs .. devices .. path, text)
  end
  local tracing = support.folder({ ["events/sched/sched_switch/id"] = "1", ["events/sched/sched_swap/id"] = "2",
    available_events = "sched:sched_switch\nsched:sched_swap\n" })
  require("xperf.event.sysfs").path = function(path) return sysfs .. "/" .. path end
  require("xperf.core.tracefs").path = function() return tracing end
end

local targets = {}

function targets.events(text)
  attempt(event.parse, text)
end

local probed

-- Up to three parts: a function or a USDT probe with its values, the operands of a USDT note, and a filter.
function targets.probes(text)
  local place, operands, filter = text:match("^([^\n]*)\n?([^\n]*)\n?(.*)$")
  for _, machine in ipairs({ "x86_64", "aarch64", "i386" }) do
    local file = setmetatable({ machine = machine }, { __index = probed })
    attempt(require("xperf.probe.scopes").of_usdt, file, { arguments = operands, offset = 0x1000 })
  end
  for _, kind in ipairs({ "uprobe", "uretprobe", "usdt" }) do
    local parsed = attempt(event.parse, ("%s:%s:%s"):format(kind, probed.path, place))
    local first = parsed and not parsed[2] and parsed[1].probe and parsed[1]
    if first then attempt(require("xperf.probe").resolve, first) end
    if first and first.resolved then
      first.filter = filter ~= "" and filter or nil
      attempt(require("xperf.probe.plan").of, first, false, { sampled = true })
    end
  end
end

local function build_probed()
  package.path = ("%s/tests/?.lua;%s/tests/?/init.lua;%s"):format(ROOT, ROOT, package.path)
  probed = require("xperf.probe.files").find(require("support.probes").c(), {})
  -- Each probe's format would otherwise be kept.
  local tracefs, invent = require("xperf.core.tracefs"), require("xperf.core.tracefs").invent
  function tracefs.invent(name, lines, print) return invent(name, lines, print, 1) end
end

local EVERY_OPERAND = setmetatable({}, { __index = function(_, name) return #name - 1 end })

function targets.formulas(text)
  for _, dialect in ipairs({ parser.native, dialects.python, dialects.perf }) do
    local tree = formula.parse(text, dialect)
    if tree then formula.names(tree) end
    -- The vendors' layer replaces the functions that only perf has.
    if tree and not (text:find("source_count") or text:find("has_event") or text:find("strcmp_cpuid_str")) then
      formula.compile(formula.prune(tree, { a = 0 }))(EVERY_OPERAND)
    end
  end
end

function targets.modules(text)
  local _, is_yaml = attempt(yaml.parse, text, "input.yaml")
  for _, kind in pairs(is_yaml and loader.kinds or {}) do
    local compiler, value, place = require(kind.compiler), yaml.parse(text, "input.yaml")
    attempt(compiler.check or compiler.compile, { name = "input", path = "input.yaml", value = value, place = place })
  end
end

if TARGET == "probes" then build_probed() end
if TARGET == "events" then make_up_machine() end
return targets[TARGET] or error("XPERF_FUZZ_TARGET names no target")
