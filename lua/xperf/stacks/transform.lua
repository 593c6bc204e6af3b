---Transforms: modules that rename, hide, fold or prune the frames of stacks.
local loader = require("xperf.module.loader")
local maps = require("xperf.maps")
local place_of_caller = require("xperf.module.place").of_caller
local schema = require("xperf.module.schema")
local suggest = require("xperf.suggest")
local system = require("xperf.core.system")

local transform = {}

---One frame, as a transform sees it.
---@class xperf.TransformFrame
---@field name string The function, as earlier transforms left it. Code with no name has its object's, in brackets.
---@field object string The program or library, such as "libc.so.6".
---@field path string That object's path.
---@field file? string The source file, where there is debug info.
---@field in_kernel boolean
---@field language string "native", "kernel", or the name of a runtime module.
---@field inlined boolean

---What a transform does with a frame. A string stands for `{ name = ... }`, false for `{ hide = true }`, and nothing
---for no change.
---@class xperf.FrameChange
---@field name? string A new name.
---@field hide? boolean Removes the frame, so that its cost goes to the caller.
---@field fold? boolean Neighbours that fold and have one name become one frame.
---@field prune? boolean Removes all that the frame calls.

---@class xperf.TransformDefinition
---@field about? string One line for `xperf list transforms`.
---@field frame? fun(frame: xperf.TransformFrame, argument: string?): xperf.FrameChange|string|false|nil
---@field rules? table[] In place of `frame`: the first whose globs all match gives the change.
---@field argument? string The default for what follows `=` in `--transform NAME=ARGUMENT`.
---@field examples? {stack: (string|table)[], gives: string[], argument: string?}[] What `xperf check` tries.

---@class xperf.Transform
---@field change fun(frame: xperf.TransformFrame, argument: string?): xperf.FrameChange?
---@field about? string
---@field argument? string
---@field examples? table[]

local TEXT, SWITCH = { type = "string" }, { type = "boolean" }
local FRAME_FIELDS = {
  name = { type = "string", required = true }, object = TEXT, path = TEXT, file = TEXT, in_kernel = SWITCH,
  inlined = SWITCH, language = TEXT,
}
local CHANGE_FIELDS = { name = TEXT, hide = SWITCH, fold = SWITCH, prune = SWITCH }
local STACK = { type = "list", required = true, about = "Frames, outermost first: names, or fields with values",
  of = { type = "either", forms = { TEXT, { type = "record", fields = FRAME_FIELDS } } } }
-- A rule's lists of globs, and the field of a frame that each is for.
local GLOB_FIELDS = { match = "name", object = "object", path = "path", file = "file", language = "language" }

---@type xperf.Schema
transform.schema = { type = "record", fields = {
  about = { type = "string", about = "One line for 'xperf list transforms'" },
  frame = { type = "function", about = "Gives the change for one frame; it also gets the argument" },
  rules = { type = "list", about = "The first whose conditions all hold gives the change", of = {
    type = "record", fields = {
      match = { type = "list", of = TEXT, about = "Globs for the function's name" },
      object = { type = "list", of = TEXT, about = "Globs for the name of the program or library" },
      path = { type = "list", of = TEXT, about = "Globs for that object's path" },
      file = { type = "list", of = TEXT, about = "Globs for the source file's path" },
      language = { type = "list", of = TEXT, about = "Globs for its language: native, kernel or a runtime's name" },
      in_kernel = { type = "boolean", about = "Whether the frame has to be the kernel's" },
      name = { type = "string", about = "The frame's new name" },
      hide = { type = "boolean", about = "Removes the frame, so that its cost goes to the caller" },
      fold = { type = "boolean", about = "Neighbours that fold and have one name become one frame" },
      prune = { type = "boolean", about = "Removes all that the frame calls" },
    },
  } },
  argument = { type = "string", about = "The default for what follows '=' in '--transform NAME=ARGUMENT'" },
  examples = { type = "list", about = "What 'xperf check' tries", of = { type = "record", fields = {
    stack = STACK, argument = TEXT,
    gives = { type = "list", of = TEXT, required = true, about = "The names of the frames that are left" },
  } } },
} }

local Frame = {
  __index = function(_, name)
    if not FRAME_FIELDS[name] then error(suggest.unknown("frame field", name, FRAME_FIELDS), 2) end
  end,
}

---@param globs string[]
---@param text? string
---@return boolean
local function matches_any(globs, text)
  for _, glob in ipairs(text and globs or {}) do
    if glob == text or system.glob_matches(glob, text --[[@as string]]) then return true end
  end
  return false
end

---@param rule table
---@param frame xperf.TransformFrame
---@return boolean
local function holds(rule, frame)
  for globs, field in pairs(GLOB_FIELDS) do
    if rule[globs] and not matches_any(rule[globs], frame[field]) then return false end
  end
  return rule.in_kernel == nil or rule.in_kernel == frame.in_kernel
end

---@param rules table[]
---@return fun(frame: xperf.TransformFrame): xperf.FrameChange?
local function by_rules(rules)
  return function(frame)
    for _, rule in ipairs(rules) do
      if holds(rule, frame) then return rule end
    end
  end
end

---@param change_of function The module's `frame`.
---@param place xperf.Place
---@return fun(frame: xperf.TransformFrame, argument: string?): xperf.FrameChange?
local function by_function(change_of, place)
  return function(frame, argument)
    local change = change_of(setmetatable(maps.copy(frame), Frame), argument)
    if change == nil then return nil end
    if change == false then return { hide = true } end
    if type(change) == "string" then return { name = change } end
    if type(change) ~= "table" then
      place:fail("'frame' gave a %s for %s; give a name, false to hide it, a table or nothing", type(change),
        frame.name)
    end
    for name, value in pairs(change) do
      if not CHANGE_FIELDS[name] then place:fail("%s", suggest.unknown("change", name, CHANGE_FIELDS)) end
      local wanted = CHANGE_FIELDS[name].type
      if type(value) ~= wanted then place:fail("a change's '%s' must be a %s, not a %s", name, wanted, type(value)) end
    end
    return change
  end
end

---@param module {value: any, place: xperf.Place}
---@return xperf.Transform
function transform.compile(module)
  local compiled = schema.check(transform.schema, module.value, module.place)
  if compiled.rules and compiled.frame then module.place:at("rules"):fail("give 'rules' or 'frame', not both") end
  if not compiled.rules and not compiled.frame then module.place:fail("a transform needs 'rules' or 'frame'") end
  compiled.change = compiled.rules and by_rules(compiled.rules) or by_function(compiled.frame, module.place:at("frame"))
  return compiled
end

---@param word string NAME, FILE, or either with "=ARGUMENT".
---@return xperf.Transform
function transform.load(word)
  local name, argument = word:match("^([^=]+)=(.*)$")
  local loaded = loader.load("transforms", name or word)
  loaded.argument = argument or loaded.argument
  return loaded
end

---Passes a frame through transforms in turn.
---@param transforms xperf.Transform[]
---@param frame xperf.TransformFrame It gets the new name.
---@return xperf.FrameVerdict
function transform.verdict(transforms, frame)
  local verdict, own_name = {}, frame.name
  for _, each in ipairs(transforms) do
    local change = each.change(frame, each.argument) or {}
    frame.name = change.name or frame.name
    verdict.hide = verdict.hide or change.hide
    verdict.fold = verdict.fold or change.fold
    verdict.prune = verdict.prune or change.prune
  end
  verdict.name = frame.name ~= own_name and frame.name or nil
  return verdict
end

---@param compiled xperf.Transform
---@param stack (string|table)[] Outermost first.
---@return string[] names
local function names_after(compiled, stack)
  local names, last_folds = {}, false
  for _, given in ipairs(stack) do
    local frame = { object = "app", in_kernel = false, inlined = false }
    maps.merge(frame, type(given) == "table" and given or { name = given })
    frame.path = frame.path or frame.object
    frame.language = frame.language or frame.in_kernel and "kernel" or "native"
    local verdict = transform.verdict({ compiled }, frame)
    if not verdict.hide then
      if not (verdict.fold and last_folds and names[#names] == frame.name) then names[#names + 1] = frame.name end
      last_folds = verdict.fold or false
    end
    if verdict.prune then break end
  end
  return names
end

---Runs a transform on a made-up stack, for tests.
---@param module string|xperf.TransformDefinition Its name, its file or its definition.
---@param stack (string|table)[] Outermost first: names, or tables with some of a frame's fields.
---@param argument? string
---@return string[] names Of the frames that are left.
function transform.try(module, stack, argument)
  local place = place_of_caller(2)
  local compiled = type(module) == "string" and transform.load(module)
    or transform.compile({ value = module, place = place })
  compiled.argument = argument or compiled.argument
  return names_after(compiled, schema.check(STACK, stack, place))
end

---For `xperf check`: also runs the examples.
---@param module xperf.Module
---@return string summary
function transform.check(module)
  local compiled = transform.compile(module)
  local examples, default_argument = compiled.examples or {}, compiled.argument
  names_after(compiled, { "main" })
  for i, example in ipairs(examples) do
    compiled.argument = example.argument or default_argument
    local got, wanted = table.concat(names_after(compiled, example.stack), ";"), table.concat(example.gives, ";")
    if got ~= wanted then module.place:at("examples"):at(i):fail("this example gives '%s', not '%s'", got, wanted) end
  end
  if not examples[1] then return "a transform" end
  return ("a transform, with %d example%s"):format(#examples, examples[2] and "s" or "")
end

return transform
