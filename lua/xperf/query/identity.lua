---Decides which functions of different recordings are the same one, for sums and comparisons alike.
---
---A function is known by its name and its object's, so that it survives a rebuild. Where several bear one name, they
---pair by their place in a build, then by their origins and their objects' paths, and last in order. Recordings are
---met one at a time, and each function is represented by the symbol of the first recording that had it.
local hist = require("xperf.core.hist")
local maps = require("xperf.maps")
local names = require("xperf.samples.names")
local new_table = require("table.new")
local types = require("xperf.samples.types")

local identity = {}

---@class xperf.Identities: xperf.KnownNames
---@field package count integer Functions are numbered from 1.
---@field package symbols xperf.Symbol[] The representative of each function. It is made when it is first needed,
---@field package sessions (xperf.Session|false)[] from its session
---@field package ids integer[] and its id there.
---@field package starts any[] Where it lies in its object.
---@field package bearers table<string, table<string, integer|integer[]>> Function numbers, by object and by name.
---@field package numbers table<any, integer[]> By the session's handle, then by the symbol's id.
---@field package lasting integer How many of the representatives outlast their sessions.
local Identities = {}
Identities.__index = Identities

---@return xperf.Identities
function identity.new()
  local sessions, ids = {}, {}
  return setmetatable({
    count = 0, sessions = sessions, ids = ids, starts = {},
    symbols = maps.memo(function(number) return sessions[number].symbols[ids[number]] end),
    bearers = maps.memo(function() return {} end), numbers = setmetatable({}, { __mode = "k" }),
    lasting = 0, objects = {}, files = {}, commands = {},
  }, Identities)
end

---@param self xperf.Identities
---@param session xperf.Session
---@param id integer Of a symbol there.
---@return integer number Of a new function, which that symbol represents.
local function add_function(self, session, id)
  local number = self.count + 1
  self.count, self.sessions[number], self.ids[number] = number, session, id
  self.starts[number] = session:symbol_start(id)
  return number
end

---@param handle any That of a session that has been met.
---@param id integer Of a symbol there.
---@return integer
function Identities:of_symbol(handle, id)
  return self.numbers[handle][id]
end

---@param name string
---@return string
local function stable_name(name)
  -- Link-time optimisation numbers its local functions anew each time.
  if name:find(".llvm.", 1, true) then name = name:gsub("%.llvm%.%d+", "") end
  return name
end

---@param symbol xperf.Symbol
---@return string? # Its source file or its parameters. An address is no such thing, since a rebuild moves it.
local function described_origin(symbol)
  local origin = symbol.origin
  return origin and not origin:find("^0x") and origin or nil
end

---Whether two symbols of one name are known to be different functions.
---@param a xperf.Symbol
---@param b xperf.Symbol
---@return boolean
local function conflict(a, b)
  if a.start == b.start then return false end
  local build = a.dso.build_id
  if build and build == b.dso.build_id then return true end
  -- A function may move to another file between builds, but within one its origin is its own.
  local may_be_one_build = not build and a.dso.path == b.dso.path
  if not may_be_one_build and a.raw_name == b.raw_name then return false end
  local origin, other = described_origin(a), described_origin(b)
  return origin ~= nil and other ~= nil and origin ~= other
end

---What namesakes that are one function may have in common, from the surest sign to the weakest.
---@type (fun(symbol: xperf.Symbol): string?)[]
local SIGNS = {
  function(symbol) return symbol.dso.build_id and symbol.dso.build_id .. tostring(symbol.start) end,
  function(symbol) return symbol.dso.path .. "\0" .. (symbol.origin or "") end,
  described_origin,
}

---Pairs one recording's symbols of one name with the functions already known by that name.
---@param self xperf.Identities
---@param session xperf.Session
---@param ids integer[] The symbols'.
---@param known integer[] Gains the functions that are new.
local function pair_namesakes(self, session, ids, known)
  local numbers, symbols = self.numbers[session.handle], {}
  for i, id in ipairs(ids) do symbols[i] = session.symbols[id] end
  names.find_origins(symbols)
  table.sort(symbols, function(a, b) return types.whereabouts(a) < types.whereabouts(b) end)
  local taken = {}
  for _, sign_of in ipairs(SIGNS) do
    local waiting = {}
    for i = #known, 1, -1 do
      local sign = not taken[known[i]] and sign_of(self.symbols[known[i]])
      if sign then waiting[sign] = known[i] end
    end
    for _, symbol in ipairs(symbols) do
      local number = not numbers[symbol.id] and waiting[sign_of(symbol)]
      if number and not taken[number] and not conflict(symbol, self.symbols[number]) then
        numbers[symbol.id], taken[number] = number, true
      end
    end
  end

  local left, next_left = {}, 1
  for _, number in ipairs(known) do
    if not taken[number] and not described_origin(self.symbols[number]) then left[#left + 1] = number end
  end
  for _, symbol in ipairs(symbols) do
    local number = not numbers[symbol.id] and left[next_left]
    if number and not conflict(symbol, self.symbols[number]) then
      numbers[symbol.id], next_left = number, next_left + 1
    elseif not numbers[symbol.id] then
      numbers[symbol.id] = add_function(self, session, symbol.id)
      table.insert(known, numbers[symbol.id])
    end
  end
end

---@param self xperf.Identities
---@param session xperf.Session
---@return table<string, table<string, integer|integer[]>> # Its symbols' ids by object and name; a list for namesakes.
local function symbols_by_name(self, session)
  local by_object, seen = maps.memo(function() return {} end), hist.numbers(session:location_count() + 1)
  for location = 1, session:location_count() do
    local id = session:symbol_id(location)
    if seen[id] == 0 then
      seen[id] = 1
      local object = session:dso_at(location).name
      local by_name, name = by_object[self.objects[object] or object], stable_name(session:symbol_text(id))
      local earlier = by_name[name]
      if not earlier then
        by_name[name] = id
      elseif type(earlier) == "number" then
        by_name[name] = { earlier, id }
      else
        table.insert(earlier, id)
      end
    end
  end
  return by_object
end

---@param self xperf.Identities
---@param number integer Of a function.
---@param session xperf.Session
---@param id integer Of the only symbol there that has the function's name.
---@return boolean
local function is_same(self, number, session, id)
  return self.starts[number] == session:symbol_start(id) or not conflict(session.symbols[id], self.symbols[number])
end

---Numbers the functions of a recording whose names have been found.
---@param session xperf.Session
function Identities:meet(session)
  if self.numbers[session.handle] then return end
  local numbers = new_table(session:location_count(), 0)
  self.numbers[session.handle] = numbers
  for object, by_name in pairs(symbols_by_name(self, session)) do
    local bearers = self.bearers[object]
    for name, found in pairs(by_name) do
      local known, is_alone = bearers[name], type(found) == "number"
      if is_alone and not known then
        numbers[found] = add_function(self, session, found --[[@as integer]])
        bearers[name] = numbers[found]
      elseif is_alone and type(known) == "number" and is_same(self, known, session, found --[[@as integer]]) then
        numbers[found] = known
      else
        bearers[name] = type(known) == "table" and known or { known }
        pair_namesakes(self, session, is_alone and { found } or found --[[@as table]], bearers[name] --[[@as table]])
      end
    end
  end
end

---Lets the recordings that have been met be closed.
function Identities:detach()
  for number = self.lasting + 1, self.count do
    types.symbol.detach(self.symbols[number])
    self.sessions[number] = false
  end
  self.lasting = self.count
end

return identity
