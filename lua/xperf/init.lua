---xperf's public API. Each name loads on first use, which keeps start-up short.
---@class xperf
---@field version string
---@field metrics fun(definitions: table<string, table>): table Declares a file of metrics.
---@field merge_policy fun(definition: table): table Declares a merge policy.
---@field sort_key fun(definition: table): table Declares a sort key.
---@field layout fun(definition: table): table Declares a report layout.
local xperf = { version = require("xperf.host").version }

local function declarer(kind)
  return function() return require("xperf.module.loader").declarer(kind) end
end

local function exported(module, name)
  return function() return require(module)[name] end
end

---@type table<string, fun(): any>
local providers = {
  metrics = declarer("metrics"),
  merge_policy = declarer("policies"),
  sort_key = declarer("keys"),
  layout = declarer("layouts"),

  counters = exported("xperf.counting.counters", "new"),
  stats = exported("xperf.core.stats", "new"),

  samples = exported("xperf.samples.iterator", "over"),
  hist = exported("xperf.hist", "new"),

  script = exported("xperf.script.definition", "new"),
  spans = exported("xperf.script.spans", "new"),
  shown = exported("xperf.script.shown", "of"),
  drive = exported("xperf.script.driver", "new"),
}

return setmetatable(xperf, {
  __index = function(_, name)
    local provide = providers[name]
    if not provide then
      error(require("xperf.suggest").unknown("xperf function", name, providers), 2)
    end
    xperf[name] = provide()
    return xperf[name]
  end,
})
