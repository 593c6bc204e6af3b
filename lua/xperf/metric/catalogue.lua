---Every metric that can be named: the first definition of a name on the search path wins.
local fail = require("xperf.fail")
local loader = require("xperf.module.loader")
local module = require("xperf.metric.module")
local search = require("xperf.module.search")

---@class xperf.Catalogue
---@field metrics xperf.Metric[]
---@field broken {path: string, message: string}[] Files that did not load; they hide nothing else.
---@field package by_name table<string, xperf.Metric[]> Every definition, by name in lower case, like `groups`.
---@field groups table<string, xperf.Metric[]>
local Catalogue = {}
Catalogue.__index = Catalogue

local catalogue = {}

---The group, and the shipped file, of the ratios shown beside a plain list of events.
catalogue.DEFAULT = "default"

---@return xperf.Catalogue
function catalogue.new()
  return setmetatable({ metrics = {}, broken = {}, by_name = {}, groups = {} }, Catalogue)
end

---@param metric xperf.Metric
---@return xperf.Metric winner
function Catalogue:define(metric)
  local definitions = self.by_name[metric.name:lower()] or {}
  self.by_name[metric.name:lower()], definitions[#definitions + 1] = definitions, metric
  return definitions[1]
end

---Adds the metrics whose names are still free.
---@param metrics xperf.Metric[]
function Catalogue:add(metrics)
  for _, metric in ipairs(metrics) do
    local winner = self:define(metric)
    if winner == metric then self.metrics[#self.metrics + 1] = metric end
    if metric.alias then self:define(setmetatable({ name = metric.alias }, { __index = metric })) end
    -- An override stays in the groups of the metric that it hides.
    for _, group in ipairs(metric.groups) do
      local members = self.groups[group:lower()] or {} --[[@as table]]
      if not members[winner] then members[#members + 1], members[winner] = winner, true end
      self.groups[group:lower()] = members
    end
  end
end

---@param file xperf.ModuleFile
---@return xperf.Metric[]
function Catalogue:read(file)
  local ok, result = pcall(function() return module.compile(loader.read_found(file, "metrics")) end)
  if ok then return result end
  self.broken[#self.broken + 1] = { path = file.path, message = tostring(result) }
  return {}
end

---Adds every file on the search path: the site's, the vendors', then the shipped ones. Those for this CPU go first.
---@return xperf.Catalogue self
function Catalogue:add_installed()
  local vendor, files = require("xperf.vendor"), search.list("metrics")
  for _, shipped in ipairs({ false, true }) do
    if shipped then vendor.add_metrics(self) end
    vendor.add_overrides(self, shipped)
    for _, file in ipairs(files) do self:add(file.shipped == shipped and self:read(file) or {}) end
  end
  return self
end

---@param path string
---@param words table<string, true> In lower case.
---@return boolean
local function mentions(path, words)
  for word in (require("xperf.core.system").read_file(path) or ""):lower():gmatch("[%w_.-]+") do
    if words[word] then return true end
  end
  return false
end

---Enough for the default group. Other files are not parsed, which keeps a plain `stat` quick to start.
---@param with_hardware? boolean
---@return xperf.Catalogue
function catalogue.of_defaults(with_hardware)
  local self, files, words, read = catalogue.new(), search.list("metrics"), { [catalogue.DEFAULT] = true }, {}
  for _, file in ipairs(files) do
    if file.name == catalogue.DEFAULT or with_hardware and file.name == catalogue.DEFAULT .. "_hardware" then
      read[file] = self:read(file)
      for _, metric in ipairs(read[file]) do words[metric.name:lower()] = true end
    end
  end
  for _, file in ipairs(files) do
    if read[file] or not file.shipped and mentions(file.path, words) then self:add(read[file] or self:read(file)) end
  end
  return self
end

---@param name string
---@param core? string Passes over the definitions for other types of core.
---@return xperf.Metric?
function Catalogue:find(name, core)
  for _, metric in ipairs(self.by_name[name:lower()] or {}) do
    if not core or (metric.core or core) == core then return metric end
  end
end

---@return string[]
function Catalogue:names()
  local names = {}
  for i, metric in ipairs(self.metrics) do names[i] = metric.name end
  return names
end

---@param word string A metric or a group.
---@return xperf.Metric[]
function Catalogue:named(word)
  for _, file in ipairs(self.broken) do
    if mentions(file.path, { [word:lower()] = true }) then fail("%s", file.message) end
  end
  local found = self:find(word) and { self:find(word) } or self.groups[word:lower()]
  if found then return found end
  local known = self:names()
  for group in pairs(self.groups) do known[#known + 1] = group end
  local message = require("xperf.suggest").unknown("metric or group", word, known)
  fail("%s", message:find(";") and message or message .. "; see 'xperf list metrics'")
  return {}
end

---What `-M` asks for. The metrics of named files come before the installed ones.
---@param words string[] Metrics, groups and files.
---@param topdown_level? integer Adds the top-down tree, down to this level.
---@return xperf.Catalogue
---@return xperf.Metric[] chosen
function catalogue.select(words, topdown_level)
  local self, in_file, chosen, seen = catalogue.new(), {}, {}, {}
  for _, word in ipairs(words) do
    if loader.is_path(word) then
      in_file[word] = loader.load("metrics", word)
      if not in_file[word][1] then fail("%s defines no metrics", word) end
      self:add(in_file[word])
    end
  end
  self:add_installed()
  local tree = topdown_level and require("xperf.vendor.topdown").groups(self, topdown_level)
  words = tree and table.move(words, 1, #words, #tree + 1, tree) or words
  for _, word in ipairs(words) do
    for _, written in ipairs(in_file[word] or self:named(word)) do
      local metric = assert(self:find(written.name))
      if not seen[metric] then chosen[#chosen + 1], seen[metric] = metric, true end
    end
  end
  return self, chosen
end

---@return xperf.Note[]
function Catalogue:notes()
  local notes = {}
  for i, file in ipairs(self.broken) do
    notes[i] = { kind = "module", message = "skipped a file of metrics: " .. file.message }
  end
  return notes
end

return catalogue
