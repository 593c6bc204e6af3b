---Compiles a budget: how far each quantity of the second command may go.
local schema = require("xperf.module.schema")
local units = require("xperf.units")

---`sign * (b - a) <= share * |a| + allowed`, or without `share`, `sign * b <= allowed`.
---@class xperf.Limit
---@field sign 1|-1
---@field share? number The change that is allowed, as a fraction of the first command's mean.
---@field allowed number
---@field text string

---@class xperf.BudgetLine
---@field name string A metric, an event, or one of the quantities that every run has.
---@field limits xperf.Limit[]
---@field place? xperf.Place

local budget = {}

local AMOUNT = { { type = "string" }, { type = "number" } }
local AMOUNTS = {
  number = "a number, in the unit that compare shows", duration = "a duration such as 200ms",
  size = "a size such as 64MiB",
}

---@type xperf.Schema
budget.schema = { type = "map", of = { type = "either", forms = {
  { type = "string", about = "The rise that is allowed, such as 5%" },
  { type = "record", fields = {
    about = { type = "string", about = "Why this limit matters" },
    rise = { type = "string", about = "The rise that is allowed, such as 5%" },
    fall = { type = "string", about = "The fall that is allowed, such as 5%" },
    slack = { type = "either", forms = AMOUNT, about = "A change that is allowed on top of rise or fall" },
    max = { type = "either", forms = AMOUNT, about = "The most for the second command" },
    min = { type = "either", forms = AMOUNT, about = "The least for the second command" },
  } },
} } }

---@param written string
---@param place xperf.Place
---@return number fraction
local function share_of(written, place)
  local percent = units.parse_number(written:match("^(.-)%s*%%$") or written:match("^0$") or "")
  if not percent or percent < 0 then place:fail("write the change that is allowed such as 5%%, not '%s'", written) end
  return percent / 100
end

---A suffix must suit the quantity, so that 2m is never minutes of memory.
---@param written any
---@param name string
---@param place xperf.Place
---@return number
local function amount_of(written, name, place)
  local own = require("xperf.compare.quantities").own(name)
  local kind = own and own.format or "number"
  -- Nobody means nanoseconds by "max: 2".
  local lacks_unit = kind == "duration" and tonumber(written) and tonumber(written) ~= 0
  local amount = units["parse_" .. kind](tostring(written))
  if lacks_unit or not amount then place:fail("'%s' must be %s", place.key, AMOUNTS[kind]) end
  return amount
end

---@param name string
---@param written table
---@param place xperf.Place
---@return xperf.Limit[]
local function limits_of(name, written, place)
  local limits, amounts = {}, {}
  for _, key in ipairs({ "slack", "max", "min" }) do
    if written[key] ~= nil then amounts[key] = amount_of(written[key], name, place:at(key)) end
  end
  for _, side in ipairs({ { 1, "rise", "max" }, { -1, "fall", "min" } }) do
    local sign, change, bound = side[1], side[2], side[3]
    if written[change] then
      local share = share_of(written[change], place:at(change))
      local text = ("%s %g%%%s"):format(change, share * 100, written.slack and " + " .. written.slack or "")
      limits[#limits + 1] = { sign = sign, share = share, allowed = amounts.slack or 0, text = text }
    end
    if amounts[bound] then
      limits[#limits + 1] = { sign = sign, allowed = sign * amounts[bound], text = bound .. " " .. written[bound] }
    end
  end
  if amounts.slack and (amounts.slack < 0 or not (written.rise or written.fall)) then
    place:at("slack"):fail("'slack' is 0 or more, and goes with 'rise' or 'fall'")
  end
  if (amounts.min or -math.huge) > (amounts.max or math.huge) then place:at("min"):fail("'min' is above 'max'") end
  if not limits[1] then place:fail("'%s' has no limit; give it rise, fall, max or min", name) end
  return limits
end

---For `check`, which has to tell a module's kind.
---@param value table
---@return boolean
function budget.resembles(value)
  for _, line in pairs(value) do
    local is_limit = type(line) == "table" and (line.rise or line.fall or line.max or line.min)
    if not is_limit and not (type(line) == "string" and line:find("%%$")) then return false end
  end
  return next(value) ~= nil
end

---@param file xperf.Module
---@return xperf.BudgetLine[]
function budget.compile(file)
  local written, lines = schema.check(budget.schema, file.value or {}, file.place), {}
  for i, name in ipairs(schema.keys(written)) do
    local line, place = written[name], file.place:at(name)
    if type(line) == "string" then line = { rise = line } end
    lines[i] = { name = name, place = place, limits = limits_of(name, line, place) }
  end
  if not lines[1] then file.place:fail("the budget is empty; add a line such as 'cpu_time: 5%%'") end
  return lines
end

return budget
