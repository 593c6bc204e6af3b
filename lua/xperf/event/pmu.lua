---The PMUs that sysfs describes: their named events, and where their terms go in an attr.
local bit = require("bit")
local cpus = require("xperf.event.cpus")
local exact = require("xperf.core.exact")
local fail = require("xperf.fail")
local sysfs = require("xperf.event.sysfs")
local system = require("xperf.core.system")

local FOLDER = "bus/event_source/devices/"

---@class xperf.Alias
---@field name string
---@field terms string Such as "event=0x3c,umask=1".
---@field scale? number
---@field unit? string
---@field per_pkg? boolean
---@field snapshot? boolean
---@field retire_latency? {mean: number?, min: number?, max: number?} The vendor's figures for `:R`.
---@field about? string

---@class xperf.Pmu
---@field name string
---@field type integer
---@field core boolean It counts on CPU cores, and takes the generic events.
---@field cpus? integer[] The only CPUs on which its events open.
---@field system_wide boolean It cannot follow a task.
---@field package files? table<string, string> Its events folder, by lower-case name.
---@field package aliases table<string, xperf.Alias> By file.
---@field package formats table<string, string|false>
local Pmu = {}

---A server has hundreds of PMUs, of which a command uses a few. So these are read when they are needed.
---@type table<string, fun(pmu: xperf.Pmu): any>
local FROM_SYSFS = {
  type = function(pmu) return tonumber(pmu:read("type") or "") or fail("the %s PMU has no type", pmu.name) end,
  cpus = function(pmu) return cpus.read(FOLDER .. pmu.name .. "/cpumask") end,
  system_wide = function(pmu) return pmu.cpus ~= nil end,
}

function Pmu.__index(pmu, key)
  if not FROM_SYSFS[key] then return Pmu[key] end
  pmu[key] = FROM_SYSFS[key](pmu)
  return rawget(pmu, key)
end

local pmus = {}

---@type table<string, xperf.Pmu[]|{owners: table<string, table<xperf.Pmu, true>>?}>
local by_folder = {}
local NO_OWNERS = {}

---@return xperf.Pmu[]
function pmus.all()
  local folder = sysfs.path(FOLDER)
  if by_folder[folder] then return by_folder[folder] end
  local all = {}
  for i, name in ipairs(sysfs.list(FOLDER)) do
    local own = cpus.read(FOLDER .. name .. "/cpus")
    all[i] = setmetatable({ name = name, formats = {}, aliases = {}, core = name == "cpu" or own ~= nil }, Pmu)
    if own then all[i].cpus, all[i].system_wide = own, false end
  end
  -- perf lists the big cores first.
  for i, pmu in ipairs(all) do
    if pmu.name == "cpu_core" then table.insert(all, 1, table.remove(all, i)) end
  end
  by_folder[folder] = all
  return all
end

---@param wanted fun(pmu: xperf.Pmu): any
---@return xperf.Pmu[]
function pmus.where(wanted)
  local found = {}
  for _, pmu in ipairs(pmus.all()) do found[#found + 1] = wanted(pmu) and pmu or nil end
  return found
end

---@return xperf.Pmu[]
function pmus.cores()
  return pmus.where(function(pmu) return pmu.core end)
end

---The PMU of this name, else those that the name fits as a glob or without `uncore_` and `_N`.
---@param pattern string
---@return xperf.Pmu[]
function pmus.matching(pattern)
  local named = pmus.where(function(pmu) return pmu.name == pattern end)
  if #named > 0 then return named end
  return pmus.where(function(pmu)
    for _, name in ipairs({ pmu.name, (pmu.name:gsub("^uncore_", "")) }) do
      local stem = name:match("^(.-)_?%d+$") or name:match("^(.*)_%x%x%x+$") or name
      if system.glob_matches(pattern, name) or system.glob_matches(pattern, stem) then return true end
    end
  end)
end

---@param name string In any letter case.
---@return table<xperf.Pmu, true> # Those that have the event in sysfs.
function pmus.owners(name)
  local all = pmus.all() ---@type table
  if not all.owners then
    all.owners = {}
    for _, pmu in ipairs(all) do
      for known in pairs(pmu:event_files()) do
        all.owners[known] = all.owners[known] or {}
        all.owners[known][pmu] = true
      end
    end
  end
  return all.owners[name:lower()] or NO_OWNERS
end

---@param path string Within the PMU's folder.
---@return string?
function Pmu:read(path)
  return sysfs.read(FOLDER .. self.name .. "/" .. path)
end

---@param folder string Within the PMU's folder.
---@return string[]
function Pmu:list(folder)
  return sysfs.list(FOLDER .. self.name .. "/" .. folder)
end

local PROPERTIES = { scale = true, unit = true, ["per-pkg"] = true, snapshot = true }

---@return string[] names Of the events in sysfs.
function Pmu:alias_names()
  local names = {}
  for _, name in ipairs(self:list("events")) do
    if not PROPERTIES[name:match("%.([^.]*)$")] then names[#names + 1] = name end
  end
  return names
end

---@package
---@return table<string, string>
function Pmu:event_files()
  if not self.files then
    self.files = {}
    for _, file in ipairs(self:alias_names()) do self.files[file:lower()] = file end
  end
  return self.files
end

---@param name string In any letter case.
---@return xperf.Alias?
function Pmu:alias(name)
  local file = self:event_files()[name:lower()]
  if not file or self.aliases[file] then return self.aliases[file] end
  local function property(suffix) return self:read("events/" .. file .. suffix) end
  self.aliases[file] = {
    name = file, terms = property("") or "", scale = tonumber(property(".scale") or ""), unit = property(".unit"),
    per_pkg = (property(".per-pkg") or "0") ~= "0", snapshot = (property(".snapshot") or "0") ~= "0",
  }
  return self.aliases[file]
end

---@param term string
---@return string? format Such as "config:0-7,32-35".
function Pmu:format(term)
  if self.formats[term] == nil then self.formats[term] = self:read("format/" .. term) or false end
  return self.formats[term] or nil
end

---Puts a term's value in the bits that the PMU's format gives it.
---@param attr xperf.Attr
---@param term string One that has a format.
---@param value number|xperf.Exact
function Pmu:encode(attr, term, value)
  local field, ranges = assert(self:format(term)):match("^(config[123]?):(%d[%d,-]*)$")
  if not field then fail("cannot read the format of %s/%s/ in sysfs", self.name, term) end
  local word, rest, room = exact.bits(attr[field] --[[@as number]] or 0), exact.bits(value), 0
  for first, last in ranges:gmatch("(%d+)%-?(%d*)") do
    local shift = tonumber(first) --[[@as integer]]
    local width = (tonumber(last) or shift) - shift + 1
    local mask = bit.lshift(bit.rshift(bit.bnot(exact.bits(0)), 64 - width), shift)
    word = bit.bor(bit.band(word, bit.bnot(mask)), bit.band(bit.lshift(rest, shift), mask))
    rest, room = bit.rshift(bit.rshift(rest, width - 1), 1), room + width
  end
  if rest ~= 0 then fail("%s=%s does not fit: %s has %d bits for it", term, tostring(value), self.name, room) end
  attr[field] = exact.unsigned(word)
end

return pmus
