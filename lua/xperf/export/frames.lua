---Turns the locations of recordings into a flame's frames.
local hist = require("xperf.core.hist")
local names = require("xperf.report.names")

local SYMBOL = require("xperf.report.builtin_keys").sym

---Namesakes are told apart, but compiling a function again or inlining it does not make it another.
---@param flame xperf.Flame
---@param symbols xperf.Symbol[]
---@param summed boolean
---@return table<xperf.Symbol, string>
local function names_of(flame, symbols, summed)
  local by_symbol, distinct, labels = {}, {}, {}
  for _, symbol in ipairs(symbols) do
    by_symbol[symbol] = flame:name_of(symbol)
    if not symbol.inlined and symbol.dso.kind ~= "jit" and not flame.style.compares then
      distinct[#distinct + 1], labels[#labels + 1] = symbol, by_symbol[symbol]
    end
  end
  names.tell_symbols_apart(labels, function(i) return distinct[i] end, summed)
  for i, symbol in ipairs(distinct) do by_symbol[symbol] = labels[i] end
  return by_symbol
end

---@param flame xperf.Flame
---@param numbering xperf.Numbering
---@return any[] frames For each part of the profile, the frame of each location.
return function(flame, numbering)
  local parts, by_part = numbering.profile.parts, {}
  for i, part in ipairs(parts) do
    local number_of, count = numbering:numberer(part, SYMBOL), part.session:location_count()
    by_part[i] = hist.numbers(count + 1)
    for location = 1, count do by_part[i][location] = number_of(location) end
  end
  local symbols, frame_of = numbering:values(SYMBOL), {}
  local name_of = names_of(flame, symbols, parts[2] ~= nil)
  for i, part in ipairs(parts) do
    for location = 1, part.session:location_count() do
      local symbol = symbols[by_part[i][location]]
      if flame.style.lines then
        frame_of[symbol] = flame:code_frame(symbol, name_of[symbol], part.session:source_at(location))
      end
      frame_of[symbol] = frame_of[symbol] or flame:code_frame(symbol, name_of[symbol])
      by_part[i][location] = frame_of[symbol]
    end
  end
  return by_part
end
