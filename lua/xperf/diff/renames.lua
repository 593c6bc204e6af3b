---Recognises an object of the baseline under another name, by its build-id or by its functions.
local order = require("xperf.table.order")

local renames = {}

local LEAST_LIKENESS = 0.5
local RENAMEABLE = { file = true, jit = true, module = true }

---@class xperf.SampledObject
---@field dso xperf.Dso
---@field functions table<string, boolean> The names of the sampled ones, once they have been added.
---@field count integer Of the functions.

---@param profile xperf.Profile
---@param view "sym"|"dso"
---@param visit fun(session: xperf.Session, location: integer) Called for a location in each.
local function each_sampled(profile, view, visit)
  for part, raw, column in profile:places() do
    local _, examples, count = raw:classify({ column }, part.session, view)
    for class = 1, count do visit(part.session, raw:key(examples[class], column)) end
  end
end

---@param profile xperf.Profile
---@return table<string, xperf.SampledObject> By name.
local function sampled_objects(profile)
  local objects = {}
  each_sampled(profile, "dso", function(session, location)
    local dso = session:dso_at(location)
    if RENAMEABLE[dso.kind] then objects[dso.name] = objects[dso.name] or { dso = dso, functions = {}, count = 0 } end
  end)
  return objects
end

---@param profile xperf.Profile
---@param objects xperf.SampledObject[]
local function add_functions(profile, objects)
  local by_name = {}
  for _, object in ipairs(objects) do by_name[object.dso.name] = object end
  each_sampled(profile, "sym", function(session, location)
    local symbol = session.glance_at(session:symbol_id(location))
    local object = symbol.known and by_name[symbol.dso.name]
    if object and not object.functions[symbol.name] then
      object.functions[symbol.name], object.count = true, object.count + 1
    end
  end)
end

---The objects that the other recording lacks.
---@param objects table<string, xperf.SampledObject>
---@param others table<string, xperf.SampledObject>
---@return xperf.SampledObject[]
local function unpaired(objects, others)
  local list = {}
  for name, object in pairs(objects) do list[#list + 1] = not others[name] and object or nil end
  return list
end

---@param olds xperf.SampledObject[]
---@param news xperf.SampledObject[]
---@return {old: string, new: string, likeness: number, kind: string}[]
local function candidates(olds, news)
  local holders, list = {}, {}
  local function marks_of(object)
    local marks = { object.dso.build_id and "\0" .. object.dso.build_id }
    for name in pairs(object.functions) do marks[#marks + 1] = name end
    return marks
  end
  for _, old in ipairs(olds) do
    for _, mark in ipairs(marks_of(old)) do
      holders[mark] = holders[mark] or {}
      table.insert(holders[mark], old)
    end
  end
  for _, new in ipairs(news) do
    local shared = {}
    for _, mark in ipairs(marks_of(new)) do
      for _, old in ipairs(holders[mark] or {}) do
        shared[old] = (shared[old] or 0) + (mark:byte() == 0 and math.huge or 1)
      end
    end
    for old, count in pairs(shared) do
      local likeness = count / math.min(old.count, new.count)
      if likeness >= LEAST_LIKENESS then
        list[#list + 1] =
          { old = old.dso.name, new = new.dso.name, likeness = likeness, shared = count, kind = new.dso.kind }
      end
    end
  end
  return order.rows(list,
    { order.parse("-shared"), order.parse("-likeness"), order.parse("old"), order.parse("new") })
end

---@param reports xperf.Report[] Read; the baseline first.
---@return table<string, string>[] aliases For each recording, the baseline's name for each object that has another.
---@return xperf.Note[]
function renames.of_objects(reports)
  for _, report in ipairs(reports) do report.profile:settle() end
  local aliases, notes, baseline = { {} }, {}, sampled_objects(reports[1].profile)
  for file = 2, #reports do
    local objects, taken = sampled_objects(reports[file].profile), {}
    local olds, news = unpaired(baseline, objects), unpaired(objects, baseline)
    aliases[file] = {}
    if olds[1] and news[1] then
      add_functions(reports[1].profile, olds)
      add_functions(reports[file].profile, news)
    end
    for _, pair in ipairs(olds[1] and news[1] and candidates(olds, news) or {}) do
      if not taken[pair.old] and not aliases[file][pair.new] then
        taken[pair.old], aliases[file][pair.new] = true, pair.old
        -- Generated code is named after its process, and so differs in every run.
        notes[#notes + 1] = pair.kind ~= "jit" and { kind = "renamed", message = ("%s in %s is compared with %s in %s")
          :format(pair.new, reports[file].sessions[1].name, pair.old, reports[1].sessions[1].name) } or nil
      end
    end
  end
  return aliases, notes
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
function renames.of_sources(olds, news)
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

return renames
