---Recognises in a recording what the baseline has under another name: an object by its build-id or its functions, the
---command that is named after it, and source files that were built in another folder.
---
---Only comparisons do this. Recordings that are summed may well be of different programs that look alike.
local maps = require("xperf.maps")
local plan = require("xperf.query.plan")

local renames = {}

local LEAST_LIKENESS, COMM_LENGTH = 0.5, 15
local RENAMEABLE = { file = true, jit = true, module = true }

---@class xperf.SampledObject
---@field dso xperf.Dso
---@field recording xperf.QueryRecording
---@field functions? string[] The names of the sampled ones, once they have been needed.
---@field build_id? string Likewise.

---@class xperf.Renames
---@field notes xperf.Note[]
---@field package baseline_name string
---@field package objects table<string, xperf.SampledObject> The baseline's, by name.
---@field package files table<string, boolean> The baseline's source files.
---@field package other_names table<string, string> Of each renamed object, both ways.
---@field package found table<xperf.QueryRecording, xperf.KnownNames>
local Renames = {}
Renames.__index = Renames

---@param baseline_name string
---@return xperf.Renames
function renames.new(baseline_name)
  return setmetatable(
    { baseline_name = baseline_name, objects = {}, files = {}, other_names = {}, found = {}, notes = {} }, Renames)
end

-- Objects --------------------------------------------------------------------------------------------------------

---@param recording xperf.QueryRecording
---@param view "sym"|"dso"
---@param visit fun(location: integer) Called for a location in each sampled function or object.
local function each_sampled(recording, view, visit)
  for own, raw in pairs(recording.rows) do
    local column = plan.code_column(own)
    if column then
      local _, examples, count = raw:classify({ column }, recording.session, view)
      for class = 1, count do visit(raw:key(examples[class], column)) end
    end
  end
end

---@param recording xperf.QueryRecording
---@return table<string, xperf.SampledObject> # By name.
local function sampled_objects(recording)
  local objects = {}
  each_sampled(recording, "dso", function(location)
    local dso = recording.session:dso_at(location)
    if RENAMEABLE[dso.kind] then objects[dso.name] = objects[dso.name] or { dso = dso, recording = recording } end
  end)
  return objects
end

---@param objects table<any, xperf.SampledObject> Each gets its `functions`.
local function find_functions(objects)
  local by_recording = maps.memo(function() return {} end)
  for _, object in pairs(objects) do
    if not object.functions then
      object.functions, object.build_id = {}, object.dso.build_id
      by_recording[object.recording][object.dso.name] = { object = object, seen = {} }
    end
  end
  for recording, by_name in pairs(by_recording) do
    local session = recording.session
    each_sampled(recording, "sym", function(location)
      local symbol = session.copy_symbol(session:symbol_id(location))
      local entry = symbol.known and by_name[symbol.dso.name]
      if entry and not entry.seen[symbol.name] then
        entry.seen[symbol.name] = true
        table.insert(entry.object.functions, symbol.name)
      end
    end)
  end
end

---@param objects table<string, xperf.SampledObject>
---@param others table<string, xperf.SampledObject>
---@return xperf.SampledObject[] # The objects that the others lack.
local function unpaired(objects, others)
  local list = {}
  for name, object in pairs(objects) do
    if not others[name] then list[#list + 1] = object end
  end
  return list
end

---@param olds xperf.SampledObject[]
---@param news xperf.SampledObject[]
---@return {old: string, new: string, likeness: number, shared: number, kind: string}[] # The likeliest first.
local function candidates(olds, news)
  find_functions(olds)
  find_functions(news)
  local holders, list = maps.memo(function() return {} end), {}
  for _, old in ipairs(olds) do
    if old.build_id then table.insert(holders["\0" .. old.build_id], old) end
    for _, name in ipairs(old.functions) do table.insert(holders[name], old) end
  end
  for _, new in ipairs(news) do
    local shared = {}
    for _, name in ipairs(new.functions) do
      for _, old in ipairs(holders[name]) do shared[old] = (shared[old] or 0) + 1 end
    end
    for _, old in ipairs(new.build_id and holders["\0" .. new.build_id] or {}) do shared[old] = math.huge end
    for old, count in pairs(shared) do
      local likeness = count / math.min(#old.functions, #new.functions)
      if likeness >= LEAST_LIKENESS then
        list[#list + 1] =
          { old = old.dso.name, new = new.dso.name, likeness = likeness, shared = count, kind = new.dso.kind }
      end
    end
  end
  table.sort(list, function(a, b)
    if a.shared ~= b.shared then return a.shared > b.shared end
    if a.likeness ~= b.likeness then return a.likeness > b.likeness end
    return a.old < b.old or a.old == b.old and a.new < b.new
  end)
  return list
end

---@param self xperf.Renames
---@param recording xperf.QueryRecording
---@return table<string, string> # The baseline's name for each object that has another here.
local function renamed_objects(self, recording)
  local objects, renamed, taken = sampled_objects(recording), {}, {}
  local olds, news = unpaired(self.objects, objects), unpaired(objects, self.objects)
  for _, pair in ipairs(olds[1] and news[1] and candidates(olds, news) or {}) do
    if not taken[pair.old] and not renamed[pair.new] then
      taken[pair.old], renamed[pair.new] = true, pair.old
      -- Generated code is named after its process, and so differs in every run.
      if pair.kind ~= "jit" and self.other_names[pair.new] ~= pair.old then
        local message =
          ("%s in %s is compared with %s in %s"):format(pair.new, recording.name, pair.old, self.baseline_name)
        table.insert(self.notes, { kind = "renamed", message = message })
      end
      self.other_names[pair.new], self.other_names[pair.old] = pair.old, pair.new
    end
  end
  return renamed
end

-- Source files ---------------------------------------------------------------------------------------------------

---@param recording xperf.QueryRecording
---@return table<string, boolean>
local function source_files(recording)
  local files, session = {}, recording.session
  for location = 1, recording.plans.source_lines and session:location_count() or 0 do
    local file = session:source_at(location, true)
    if file then files[file] = true end
  end
  return files
end

---@param paths table<string, boolean>
---@param folder string
---@return boolean
local function any_under(paths, folder)
  for path in pairs(paths) do
    if path:sub(1, #folder) == folder then return true end
  end
  return false
end

---Recognises source files of the baseline that were built in another folder.
---@param olds table<string, boolean> The baseline's paths.
---@param news table<string, boolean>
---@return table<string, string> aliases The baseline's path for each of `news` that has another.
local function moved_files(olds, news)
  local by_name, verdicts, aliases = {}, {}, {}
  for path in pairs(olds) do
    local name = path:match("[^/]*$")
    by_name[name] = by_name[name] or {}
    if not news[path] then table.insert(by_name[name], path) end
  end
  for path in pairs(news) do
    local longest = 0
    for _, old in ipairs(not olds[path] and by_name[path:match("[^/]*$")] or {}) do
      local same = 0
      while same < #path and path:byte(-same - 1) == old:byte(-same - 1) do same = same + 1 end
      local ending = path:sub(-same):match("/.*") or ""
      local from, to = path:sub(1, -#ending - 1) .. "/", old:sub(1, -#ending - 1) .. "/"
      -- Two folders of one build, such as src/a and src/b, are in use in the same recording.
      local move = from .. "\0" .. to
      if verdicts[move] == nil then verdicts[move] = not any_under(olds, from) and not any_under(news, to) end
      if verdicts[move] and (#ending > longest or #ending == longest and old < (aliases[path] or "")) then
        longest, aliases[path] = #ending, old
      end
    end
  end
  return aliases
end

-- Recordings -----------------------------------------------------------------------------------------------------

---The baseline's recordings have to come first.
---@param recording xperf.QueryRecording A settled one.
---@param is_baseline boolean
function Renames:look_at(recording, is_baseline)
  local found = { objects = {}, commands = {}, files = {}, other_names = self.other_names }
  self.found[recording] = found
  if is_baseline then
    for name, object in pairs(sampled_objects(recording)) do self.objects[name] = self.objects[name] or object end
    maps.merge(self.files, source_files(recording))
    return
  end
  found.objects, found.files = renamed_objects(self, recording), moved_files(self.files, source_files(recording))
  for new, old in pairs(found.objects) do found.commands[new:sub(1, COMM_LENGTH)] = old:sub(1, COMM_LENGTH) end
end

---@param recording xperf.QueryRecording One that has been looked at.
---@return xperf.KnownNames
function Renames:of(recording)
  return self.found[recording]
end

---Lets the recordings that have been looked at be closed.
function Renames:detach()
  find_functions(self.objects)
end

return renames
