---The stack flags, and a layout's `stacks:`. They say what becomes of each frame; the engine does the rest.
local fail = require("xperf.fail")
local input = require("xperf.samples.input")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local names = require("xperf.samples.names")
local reshaper = require("xperf.core.reshaper")
local suggest = require("xperf.suggest")
local system = require("xperf.core.system")

local shape = {}

---@type xperf.Option[]
shape.options = {
  { name = "focus", value = "GLOB,...", list = true,
    about = "Only samples whose stacks pass through such a function" },
  { name = "ignore", value = "GLOB,...", list = true,
    about = "Leave out samples whose stacks pass through such a function" },
  { name = "hide", value = "GLOB,...", list = true,
    about = "Remove such frames, so that their cost goes to the caller" },
  { name = "prune", value = "GLOB,...", list = true,
    about = "Remove all that such a function calls, so that the cost goes to it" },
  { name = "collapse-recursion", about = "Show direct recursion as one frame" },
  { name = "transform", value = "NAME|FILE,...", list = true, complete = "transforms",
    about = "Rename, hide or fold frames by these modules" },
}

---@type xperf.Schema
shape.schema = { type = "record", fields = {}, about = "Reshapes stacks, as the flags of the same names do" }
for _, option in ipairs(shape.options) do
  shape.schema.fields[option.name:gsub("%-", "_")] = option.list
    and { type = "list", of = { type = "string" }, about = option.about } or { type = "boolean", about = option.about }
end

local GLOB_ACTIONS = { "focus", "ignore", "hide", "prune" }

---@class xperf.Shape
---@field package globs {action: string, glob: string, matched: boolean?}[]
---@field package transforms xperf.Transform[]
---@field package policy xperf.ReshapePolicy
---@field package names table<string, boolean> Of the functions met, until every glob has matched.
---@field package unmatched integer
---@field package reshapers table<table, xperf.Reshaper>
local Shape = {}
Shape.__index = Shape

---@param symbol xperf.Symbol
---@return string # As stacks show it.
local function name_of(symbol)
  return names.is_vague(symbol) and names.of_unnamed(symbol.dso.name) or symbol.name
end

---A whole name matches itself, even if it holds `*` or `[`.
---@param glob string
---@param name? string
---@return boolean
local function matches(glob, name)
  return name ~= nil and (glob == name or system.glob_matches(glob, name))
end

---@param self xperf.Shape
---@param symbol xperf.Symbol
---@param file? string
---@return xperf.FrameVerdict
local function decide(self, symbol, file)
  local name, dso, verdict = name_of(symbol), symbol.dso, {}
  if self.transforms[1] then
    verdict = require("xperf.stacks.transform").verdict(self.transforms, {
      name = name, object = dso.name, path = dso.path, file = file, in_kernel = dso.in_kernel, inlined = symbol.inlined,
      language = dso.language,
    })
  end
  for _, entry in ipairs(self.globs) do
    if matches(entry.glob, name) or matches(entry.glob, verdict.name) then
      if not entry.matched then self.unmatched = self.unmatched - 1 end
      verdict[entry.action], entry.matched = true, true
    end
  end
  if self.unmatched > 0 then self.names[verdict.name or name] = true end
  return verdict
end

---The command line's lists add to a layout's, but its `--focus` replaces the layout's, since more would widen it.
---@param options table<string, any>
---@param from_layout table<string, any>
---@param name string
---@return string[]
local function list_of(options, from_layout, name)
  if options[name] and not options[name][1] then fail("--%s needs a name", name) end
  local typed = name == "transform" and options[name] or input.names(options[name])
  if name == "focus" and typed then return typed end
  return lists.append(lists.copy(from_layout[name]), typed or {})
end

---@param options table<string, any> The command's.
---@param from_layout? table<string, any> A section's `stacks:`.
---@return xperf.Shape? # Nothing if neither asks for anything.
function shape.of(options, from_layout)
  from_layout = from_layout or {}
  local globs, transforms, needs_focus = {}, {}, false
  for _, action in ipairs(GLOB_ACTIONS) do
    for _, glob in ipairs(list_of(options, from_layout, action)) do
      globs[#globs + 1] = { action = action, glob = glob }
      needs_focus = needs_focus or action == "focus"
    end
  end
  for i, word in ipairs(list_of(options, from_layout, "transform")) do
    transforms[i] = require("xperf.stacks.transform").load(word) -- few commands need the loader for this
  end
  local collapses = options.collapse_recursion
  if collapses == nil then collapses = from_layout.collapse_recursion end
  if not (globs[1] or transforms[1] or collapses) then return nil end

  local self = setmetatable({
    globs = globs, transforms = transforms, names = {}, unmatched = #globs,
    reshapers = setmetatable({}, { __mode = "k" }),
  }, Shape)
  self.policy = {
    needs_focus = needs_focus, collapse_recursion = collapses or false, by_file = transforms[1] ~= nil,
    decide = function(symbol, file) return decide(self, symbol, file) end,
  }
  return self
end

---A live session gets new ids now and then, and with them a new table of symbols.
---@param self xperf.Shape
---@param session xperf.Session
---@return xperf.Reshaper
local function reshaper_of(self, session)
  self.reshapers[session.symbols] = self.reshapers[session.symbols] or reshaper.new(session, self.policy)
  return self.reshapers[session.symbols]
end

---A collector's rows with their locations and stacks reshaped. Samples that are dropped still count in totals.
---@param session xperf.Session
---@param raw xperf.Cells It stays as it is.
---@param location_column integer
---@param stack_column integer
---@return xperf.Cells
function Shape:rows(session, raw, location_column, stack_column)
  return reshaper_of(self, session):rows(session, raw, location_column, stack_column)
end

---Has a session deliver its samples reshaped, for those who read it in time order.
---@param session xperf.Session
function Shape:stream(session)
  reshaper.attach(session, function() return reshaper_of(self, session) end)
end

---@return xperf.Note[] # One for each glob that has matched no function.
function Shape:notes()
  local notes = {}
  for _, entry in ipairs(next(self.names) and self.globs or {}) do
    if not entry.matched then
      local nearest = suggest.nearest(entry.glob, maps.sorted_keys(self.names))
      local cure = nearest and ("did you mean '%s'?"):format(nearest)
        or "a glob has to match the whole name, as '*parse*' does"
      notes[#notes + 1] = {
        kind = "unmatched", message = ("no function matches --%s '%s'; %s"):format(entry.action, entry.glob, cure),
      }
    end
  end
  return notes
end

return shape
