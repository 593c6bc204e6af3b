-- The parsers of what people type. Each may refuse its input, but not with an error of Lua's own.
jit.off()
local dialects = require("xperf.vendor.dialects")
local formula = require("xperf.metric.formula")
local loader = require("xperf.module.loader")
local parser = require("xperf.metric.parser")
local yaml = require("xperf.module.yaml")

local function attempt(action, ...)
  local ok, result, second = xpcall(action, function(problem)
    local is_refusal = type(problem) == "string" and not problem:find("^[^%s']*/xperf/[%w_/]+%.lua:%d+: ")
      and not problem:find("^%.%.%.[%w_/]+%.lua:%d+: ") and not problem:find("^bad argument")
    return not is_refusal and debug.traceback(tostring(problem))
  end, ...)
  if ok then return result, second end
  if result then error(result, 0) end
end

local targets = {}

function targets.events(text)
  attempt(require("xperf.event").parse, text)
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

return targets[os.getenv("XPERF_FUZZ_TARGET")] or error("XPERF_FUZZ_TARGET names no target")
