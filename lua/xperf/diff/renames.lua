---Recognises an object of the baseline under another name, by its build-id or by its functions.
local collector = require("xperf.core.collector")
local order = require("xperf.table.order")

local renames = {}

local LEAST_LIKENESS = 0.5
local RENAMEABLE = { file = true, jit = true, module = true }

---@class xperf.SampledObject
---@field dso xperf.Dso
---@field locations integer[]
---@field session xperf.Session
---@field functions? table<string, boolean>
---@field count? integer Of the functions.

---@param part xperf.ProfilePart
---@param plan xperf.Plan
---@param column integer
---@param objects table<string, xperf.SampledObject>
local function add_objects(part, plan, column, objects)
  local raw, session = part.collector.hists[plan], part.session
  for row = 0, raw:count() - 1 do
    if raw:key(row, 0) < collector.UNWANTED then
      local location = raw:key(row, column)
      local dso = session:dso_at(location)
      if RENAMEABLE[dso.kind] then
        objects[dso.name] = objects[dso.name] or { dso = dso, session = session, locations = {} }
        table.insert(objects[dso.name].locations, location)
      end
    end
  end
end

---@param profile xperf.Profile
---@return table<string, xperf.SampledObject> By name.
local function sampled_objects(profile)
  local objects = {}
  for _, plan in ipairs(profile.plans) do
    for column, fact in ipairs(plan.keys) do
      if fact.fact == "location" or fact.fact == "branch_from" then
        add_objects(profile.parts[1], plan, column, objects)
      end
    end
  end
  return objects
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

---@param object xperf.SampledObject
---@return table<string, boolean> names Of its sampled functions.
local function functions_of(object)
  if object.functions then return object.functions end
  local session, names, count = object.session, {}, 0
  for _, location in ipairs(object.locations) do
    local symbol = session.symbols[session:symbol_id(location)]
    if symbol.known and not names[symbol.name] then names[symbol.name], count = true, count + 1 end
  end
  object.functions, object.count = names, count
  return names
end

---@param olds xperf.SampledObject[]
---@param news xperf.SampledObject[]
---@return {old: string, new: string, likeness: number, kind: string}[]
local function candidates(olds, news)
  local holders, list = {}, {}
  local function marks_of(object)
    local marks = { object.dso.build_id and "\0" .. object.dso.build_id }
    for name in pairs(functions_of(object)) do marks[#marks + 1] = name end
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
