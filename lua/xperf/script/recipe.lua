---What has to be recorded for a script. A live run and the advice on recording both come from here.
local arguments = require("xperf.event.arguments")
local fail = require("xperf.fail")
local maps = require("xperf.maps")
local names = require("xperf.script.names")
local preload = require("xperf.script.preload")

local recipe = {}

---@class xperf.WantedEvent
---@field name string
---@field needs xperf.HookNeeds Of all the hooks that it serves.
---@field hook xperf.Hook The first of them.

---@class xperf.Recipe
---@field events xperf.WantedEvent[]
---@field any? xperf.HookNeeds Of the hooks for "*".
---@field addresses boolean
---@field switches boolean

---@param into xperf.HookNeeds
---@param other xperf.HookNeeds
local function merge(into, other)
  for _, need in ipairs({ "stacks", "addresses", "period", "weight", "system_wide" }) do
    into[need] = into[need] or other[need]
  end
  for name, value in pairs(other.args or {}) do
    if into.args and (into.args[name] or value) ~= value then
      fail("two hooks of one event fetch '%s' as both %s and %s; give one another name", name, into.args[name], value)
    end
    into.args = maps.merge(maps.copy(into.args or {}), { [name] = value })
  end
  into.optional = into.optional and other.optional
  if into.filter ~= other.filter then
    into.filter = into.filter and other.filter and ("(%s) || (%s)"):format(into.filter, other.filter)
  end
end

---@param self xperf.Recipe
---@param name string
---@param hook xperf.Hook
local function want(self, name, hook)
  for _, wanted in ipairs(self.events) do
    local members = wanted.hook.events or {}
    for _, other in ipairs({ wanted.name, unpack(members) }) do
      local is_its_own = not hook.needs.args or other == name -- a glob's other events lack those arguments
      if is_its_own and names.find(other, { { name = name } })[1] then return merge(wanted.needs, hook.needs) end
    end
  end
  local needs = maps.copy(hook.needs)
  table.insert(self.events, { name = name, needs = needs, hook = hook })
end

---@param script xperf.Script
---@return xperf.Recipe
function recipe.of(script)
  local self = { events = {}, addresses = false, switches = false }
  for _, hook in ipairs(script.hooks.switch) do self.switches = self.switches or not hook.needs.if_recorded end
  for _, hook in ipairs(script.hooks.read) do want(self, ("{%s}:S"):format(table.concat(hook.events, ",")), hook) end
  -- Globs first, so that an event that one covers is not recorded twice.
  for _, globs in ipairs({ true, false }) do
    for _, hook in ipairs(script.hooks.sample) do
      self.addresses = self.addresses or hook.needs.addresses or false
      if hook.event == "*" then
        self.any = self.any or {}
        merge(self.any, hook.needs)
      elseif names.is_glob(hook.event) == globs and not hook.needs.if_recorded then
        want(self, hook.event, hook)
      end
    end
  end
  return self
end

---@param wanted xperf.WantedEvent
---@param own_stacks? boolean The user has chosen how stacks are recorded.
---@return string text As `-e` takes it.
function recipe.event_text(wanted, own_stacks)
  local needs, terms = wanted.needs, {}
  terms[#terms + 1] = needs.period and ("period=%d"):format(needs.period) or nil
  terms[#terms + 1] = needs.weight and "weight=" .. needs.weight or nil
  terms[#terms + 1] = needs.stacks and not own_stacks and "call-graph=auto" or nil
  terms[#terms + 1] = needs.system_wide and "system-wide" or nil
  if not (terms[1] or needs.args) or wanted.hook.events then return wanted.name end
  local added = table.concat(terms, ",")
  if needs.args or wanted.name:find("^%l+probe:") or wanted.name:find("^usdt:") then
    return require("xperf.event.syntax").with(wanted.name, arguments.text(needs.args), added)
  end
  local opening, modifiers = wanted.name:match("^(.-/[^/]+)/:?(%a*)$")
  if opening then return ("%s,%s/%s"):format(opening, added, modifiers) end
  local name, letters = names.split(wanted.name)
  return ("%s/%s/%s"):format(name, added, letters)
end

---@param word string
---@return string
local function quoted(word)
  return word:find("[^%w_:/=,.+-]") and "'" .. word:gsub("'", [['\'']]) .. "'" or word
end

---@param script xperf.Script
---@return string command Records all that the script needs.
function recipe.command(script)
  local self, words = recipe.of(script), { "xperf record" }
  for _, wanted in ipairs(self.events) do
    if wanted.name == "wall" then -- which has stacks as it is
      words[#words + 1] = "--wall"
    elseif not wanted.needs.optional or pcall(require("xperf.event").parse, wanted.name) then
      words[#words + 1] = "-e " .. quoted(recipe.event_text(wanted))
      words[#words + 1] = wanted.needs.filter and "--filter " .. quoted(wanted.needs.filter) or nil
    end
  end
  words[#words + 1] = self.any and self.any.period and ("-c %d"):format(self.any.period) or nil
  words[#words + 1] = self.any and self.any.stacks and "-g" or nil
  words[#words + 1] = self.addresses and "-d" or nil
  words[#words + 1] = self.switches and "--switch-events" or nil
  words[#words + 1] = script.preloads[1] and "-- env" or "--"
  local variables = preload.environment(script.preloads)
  for _, name in ipairs(maps.sorted_keys(variables)) do words[#words + 1] = quoted(name .. "=" .. variables[name]) end
  return table.concat(words, " ") .. " COMMAND"
end

return recipe
