---Every metric that can be named: the first definition of a name on the search path wins.
local definition = require("xperf.metric.definition")
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local loader = require("xperf.module.loader")
local maps = require("xperf.maps")
local search = require("xperf.module.search")

---@class xperf.Catalogue
---@field metrics xperf.Metric[]
---@field broken {path: string, message: string}[] Files that did not load; they hide nothing else.
---@field package by_name table<string, xperf.Metric[]> Every definition, by name in lower case, like `groups`.
---@field groups table<string, xperf.Metric[]>
---@field vendor_groups table<string, true> They hide shipped groups of the same names.
---@field package aliases table<xperf.Metric, xperf.Metric>
---@field package unread? xperf.ModuleFile[] The shipped files, until a name is looked for that no other file has.
local Catalogue = {}
Catalogue.__index = Catalogue

local catalogue = {}

---The group, and the shipped file, of the ratios shown beside a plain list of events.
catalogue.DEFAULT = "default"

---@return xperf.Catalogue
function catalogue.new()
  return setmetatable({ metrics = {}, broken = {}, by_name = {}, groups = {}, vendor_groups = {}, aliases = {} },
    Catalogue)
end

---Adds the metrics whose names are still free.
---@param metrics xperf.Metric[]
function Catalogue:add(metrics)
  for _, metric in ipairs(metrics) do
    local definitions, from_vendor = self.by_name[metric.name:lower()] or {}, metric.vendor
    self.by_name[metric.name:lower()], definitions[#definitions + 1] = definitions, metric
    local winner = definitions[1]
    if winner == metric then self.metrics[#self.metrics + 1] = metric end
    -- An override stays in the groups of the metric that it hides.
    for _, group in ipairs(metric.groups) do
      group = group:lower()
      local members = self.groups[group] or {} ---@type table
      if not members[winner] and (from_vendor or not self.vendor_groups[group]) then
        members[#members + 1], members[winner] = winner, true
      end
      self.groups[group], self.vendor_groups[group] = members, self.vendor_groups[group] or from_vendor
    end
  end
end

---@param file xperf.ModuleFile
---@return xperf.Metric[]
function Catalogue:read(file)
  local ok, result = pcall(function() return definition.compile(loader.read_found(file, "metrics")) end)
  if ok then return result end
  self.broken[#self.broken + 1] = { path = file.path, message = tostring(result) }
  return {}
end

---Adds the site's files, those for this CPU first, and then the vendors'. The shipped ones follow when needed.
function Catalogue:add_site()
  local vendor = require("xperf.metric.vendor")
  self.unread = {}
  vendor.add_overrides(self, false)
  for _, file in ipairs(search.list("metrics")) do
    if file.shipped then table.insert(self.unread, file) else self:add(self:read(file)) end
  end
  vendor.add_metrics(self)
end

---@return boolean added False if that was done before.
function Catalogue:add_shipped()
  local files = self.unread
  self.unread = nil
  if files then require("xperf.metric.vendor").add_overrides(self, true) end
  for _, file in ipairs(files or {}) do self:add(self:read(file)) end
  return files ~= nil
end

---Adds every file on the search path.
---@return xperf.Catalogue self
function Catalogue:add_installed()
  self:add_site()
  self:add_shipped()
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

---@param definitions? xperf.Metric[]
---@param core? string
---@return xperf.Metric?
local function first_for(definitions, core)
  for _, metric in ipairs(definitions or {}) do
    if not core or (metric.core or core) == core then return metric end
  end
end

---@param name string
---@param core? string Passes over the definitions for other types of core.
---@return xperf.Metric?
function Catalogue:find(name, core)
  name = name:lower()
  local found = first_for(self.by_name[name], core)
  local base = not found and first_for(self.by_name[name:match("^tma_(.*)")], core)
  if base and base.aliased then
    found = self.aliases[base] or setmetatable({ name = name }, { __index = base })
    self.aliases[base] = found
  end
  return found or self:add_shipped() and self:find(name, core) or nil
end

---@return string[]
function Catalogue:names()
  local names = {}
  self:add_shipped()
  for i, metric in ipairs(self.metrics) do names[i] = metric.name end
  return names
end

---@param word string A metric or a group.
---@return xperf.Metric[]
function Catalogue:named(word)
  for _, file in ipairs(self.broken) do
    if mentions(file.path, { [word:lower()] = true }) then fail("%s", file.message) end
  end
  local metric = (self.by_name[word:lower()] or not self.vendor_groups[word:lower()]) and self:find(word)
  local found = metric and { metric } or self.groups[word:lower()]
  if found then return found end
  local known = self:names()
  lists.append(known, maps.sorted_keys(self.groups))
  local message = require("xperf.suggest").unknown("metric or group", word, known)
  if self.broken[1] then fail("%s; a file was skipped: %s", message, self.broken[1].message) end
  fail("%s", message:find(";") and message or message .. "; see 'xperf list metrics'")
  return {}
end

---What `-M` asks for. The metrics of named files come before the installed ones.
---@param words string[] Metrics, groups and files.
---@param topdown_level? integer Adds the top-down tree, down to this level.
---@return xperf.Catalogue
---@return xperf.Metric[] chosen
---@return table<xperf.Metric, true> named Those that did not merely come with a group.
function catalogue.select(words, topdown_level)
  local self, in_file, chosen, named = catalogue.new(), {}, {}, {}
  for _, word in ipairs(words) do
    local is_json = word:lower():find("%.json$")
    if is_json or loader.is_path(word) then
      local vendor = require("xperf.metric.vendor")
      in_file[word] = is_json and vendor.metrics_of(vendor.named_file(word)) or loader.load("metrics", word)
      if not in_file[word][1] then fail("%s defines no metrics", word) end
      self:add(in_file[word])
    end
  end
  self:add_site()
  local tree = topdown_level and require("xperf.metric.topdown").groups(self, topdown_level)
  words = tree and lists.append(tree, words) or words
  for _, word in ipairs(words) do
    for _, written in ipairs(in_file[word] or self:named(word)) do
      chosen[#chosen + 1] = assert(self:find(written.name))
      if in_file[word] or written.name:lower() == word:lower() then named[chosen[#chosen]] = true end
    end
  end
  return self, lists.unique(chosen), named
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
