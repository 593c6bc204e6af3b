---The names that an option's `complete` stands for.
local search = require("xperf.module.search")

---@type table<string, fun(offers: xperf.Offers)>
local adders = {}

function adders.event(offers)
  for _, event in ipairs(require("xperf.event.listing").all()) do offers[event.name] = event.about end
end

function adders.metrics(offers)
  local catalogue = require("xperf.metric.catalogue").new():add_installed()
  for group in pairs(catalogue.groups) do offers[group] = "A group of metrics" end
  for _, metric in ipairs(catalogue.metrics) do offers[metric.name] = metric.about or "" end
end

function adders.keys(offers)
  for _, key in ipairs(require("xperf.module.listing")("keys", {})) do offers[key.name] = key.about or "" end
end

---@param source string "event" or a kind of module.
---@return xperf.Offers
return function(source)
  local offers = {}
  if adders[source] then adders[source](offers) end
  -- Metrics go by their own names, and other modules by their files'.
  if source ~= "metrics" then
    for _, file in ipairs(search.list(source)) do offers[file.name] = offers[file.name] or "" end
  end
  return offers
end
