---What the terms between an event's slashes do to it.
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local maps = require("xperf.maps")

local terms = {}

local CONFIGS = { config = true, config1 = true, config2 = true, config3 = true }

-- Terms that any event takes, with the kind of value. The recorder and `stat` find them in `settings`.
local SETTINGS = {
  name = "text", ["metric-id"] = "text", ["call-graph"] = "text", branch_type = "text", cpu = "text", weight = "text",
  period = "number", freq = "number", time = "number", ["stack-size"] = "number", ["max-stack"] = "number",
  inherit = "number", ["no-inherit"] = "number", percore = "number", ["system-wide"] = "number",
}

---Decimal or hexadecimal, up to 64 bits.
---@param text string
---@return number|xperf.Exact|nil
function terms.integer(text)
  local hex = text:match("^0[xX](%x+)$")
  if not hex and not text:find("^%d+$") then return nil end
  if #text <= 13 then return tonumber(text) end
  local exact, base = require("xperf.core.exact"), hex and 16 or 10
  local value = exact.bits(0)
  for digit in (hex or text):gmatch(".") do
    local longer = value * base + tonumber(digit, base)
    if longer / base ~= value then return nil end
    value = longer
  end
  return exact.unsigned(value)
end

---@param name string Such as "r1a8".
---@return string? digits Such as "0x1a8".
function terms.raw_code(name)
  local digits = name:match("^r0x(%x+)$") or name:match("^r(%x+)$")
  return digits and "0x" .. digits
end

---@param term xperf.Term
---@return number|xperf.Exact
local function number_of(term)
  return terms.integer(term.value or "1")
    or fail("the term '%s' needs a whole number of at most 64 bits, not '%s'", term.name, term.value)
end

---@param name string
---@return boolean
function terms.is_common(name)
  return SETTINGS[name] ~= nil or CONFIGS[name] ~= nil
end

---@param term xperf.Term
---@param pmu? xperf.Pmu
local function refuse(term, pmu)
  local known = pmu and pmu:list("format") or {}
  lists.append(known, pmu and pmu:alias_names())
  lists.append(known, maps.sorted_keys(SETTINGS))
  fail("%s", require("xperf.suggest").unknown(pmu and pmu.name .. " term" or "term", term.name, known))
end

---Later terms override earlier ones.
---@param event xperf.Event
---@param list xperf.Term[]
---@param pmu? xperf.Pmu
function terms.apply(event, list, pmu)
  local open = {} -- an alias's parameters, which later terms have to give
  for _, term in ipairs(list) do
    local name = term.name
    open[name] = term.value == "?" or nil
    if open[name] then term = { name = name, value = "0" } end
    if pmu and pmu:format(name) then
      pmu:encode(event.attr, name, number_of(term))
    elseif CONFIGS[name] then
      event.attr[name] = number_of(term)
    elseif SETTINGS[name] then
      event.settings[name] = SETTINGS[name] == "number" and number_of(term) or term.value
        or fail("the term '%s' needs a value", name)
    elseif pmu and not term.value and terms.raw_code(name) then
      event.attr.config = number_of({ name = name, value = terms.raw_code(name) })
    else
      refuse(term, pmu)
    end
  end
  if (event.settings["system-wide"] or 0) ~= 0 then event.system_wide = true end
  if next(open) then fail("it needs a value for the term '%s'", next(open)) end
end

return terms
