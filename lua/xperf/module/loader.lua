---The one loader for shipped and users' modules, in Lua or YAML.
local fail = require("xperf.fail")
local guard = require("xperf.module.guard")
local search = require("xperf.module.search")
local source = require("xperf.module.source")

local loader = {}

local HOME = require("xperf.host").home .. "/"

---@class xperf.ModuleKind
---@field noun string
---@field compiler string A Lua module with `schema` and `compile(module)`.

---By the folder that holds them.
---@type table<string, xperf.ModuleKind>
loader.kinds = {
  metrics = { noun = "metrics file", compiler = "xperf.metric.module" },
  policies = { noun = "merge policy", compiler = "xperf.metric.policy" },
  layouts = { noun = "layout", compiler = "xperf.query.layout" },
  keys = { noun = "key", compiler = "xperf.query.key" },
  scripts = { noun = "script", compiler = "xperf.script.module" },
  transforms = { noun = "transform", compiler = "xperf.stacks.transform" },
  runtimes = { noun = "runtime", compiler = "xperf.runtime.module" },
  formats = { noun = "format", compiler = "xperf.formats" },
  commands = { noun = "command", compiler = "xperf.command.module" },
  lib = { noun = "library", compiler = "xperf.module.library" },
  budgets = { noun = "budget", compiler = "xperf.compare.budget" },
}

---@class xperf.Module
---@field name string
---@field path string
---@field value any What the file holds or returns, not yet checked.
---@field place xperf.Place
---@field kind? string The kind that a Lua module declared.

local declared = setmetatable({}, { __mode = "k" })

---Makes a function such as `xperf.sort_key`, which marks a table as a module of one kind.
---@param kind string
---@return fun(definition: table): table
function loader.declarer(kind)
  return function(definition)
    if type(definition) ~= "table" then error(("a %s is a table"):format(loader.kinds[kind].noun), 2) end
    declared[definition] = kind
    return definition
  end
end

---@param word string
---@return boolean
function loader.is_path(word)
  word = word:lower()
  return (word:find("/", 1, true) or word:find("%.lua$") or word:find("%.ya?ml$")) ~= nil
end

---@param path string
---@param kind? string Refuses a Lua module that declares another kind.
---@return xperf.Module
function loader.read(path, kind)
  local module = { path = path, name = path:match("([^/]*)%.%a+$") or path:match("[^/]*$") }
  if path:lower():find("%.lua$") or kind == "scripts" and not path:lower():find("%.ya?ml$") then
    local chunk, text = source.compile(path)
    if path:sub(1, #HOME) ~= HOME then require("xperf.core.exact_format") end
    module.value, module.place = guard.located(chunk)(), require("xperf.module.place").in_lua(path, text)
    if module.value == nil then
      local last_line = source.line_at(text, #(text:match("^.*%S") or ""))
      fail("%s:%d: the module returns nothing; end it with 'return'", path, last_line)
    end
    module.kind = declared[module.value]
  else
    module.value, module.place = require("xperf.module.yaml").parse(source.read(path), path)
  end
  if kind and module.kind and module.kind ~= kind then
    module.place:fail("this is a %s, not a %s", loader.kinds[module.kind].noun, loader.kinds[kind].noun)
  end
  return module
end

---@param file xperf.ModuleFile From `search.list`.
---@param kind string
---@return xperf.Module
function loader.read_found(file, kind)
  search.check_trusted(file)
  return loader.read(file.path, kind)
end

---@param kind string
---@param word string A module's name, or a path.
---@return xperf.Module? module
---@return string[]? names What there is instead.
function loader.find(kind, word)
  if loader.is_path(word) then return loader.read(word, kind) end
  local exact = search.find(kind, word)
  if exact then return loader.read_found(exact, kind) end
  local names, other_case = {}, nil
  for i, file in ipairs(search.list(kind)) do
    if file.name:lower() == word:lower() then other_case = other_case or file end
    names[i] = file.name
  end
  return other_case and loader.read_found(other_case, kind), names
end

---Finds, checks and compiles a module.
---@param kind string
---@param word string A module's name, or a path.
---@return any
function loader.load(kind, word)
  local module, names = loader.find(kind, word)
  if not module then
    fail("%s", require("xperf.suggest").unknown(loader.kinds[kind].noun, word, names or {}))
  end
  return require(loader.kinds[kind].compiler).compile(module)
end

return loader
