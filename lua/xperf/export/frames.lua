---Turns the locations of recordings into a flame's frames.
local hist = require("xperf.core.hist")
local maps = require("xperf.maps")
local types = require("xperf.samples.types")

---Namesakes are told apart, but compiling a function again or inlining it does not make it another.
---@param flame xperf.Flame
---@param symbols xperf.Symbol[]
---@return string[]
local function names_of(flame, symbols)
  local names, bearers = {}, maps.memo(function() return {} end)
  for number, symbol in ipairs(symbols) do
    names[number] = flame:name_of(symbol)
    if symbol.known and not symbol.inlined and symbol.dso.kind ~= "jit" and not flame.style.compares then
      table.insert(bearers[names[number]], number)
    end
  end
  for _, numbers in pairs(bearers) do
    local namesakes = {}
    for i, number in ipairs(numbers[2] and numbers or {}) do namesakes[i] = symbols[number] end
    for i, name in ipairs(namesakes[1] and types.symbol.qualify(namesakes) or {}) do names[numbers[i]] = name end
  end
  return names
end

---@param flame xperf.Flame
---@param sums xperf.Sums
---@param parts xperf.SortedRows[]
---@return any[] frames For each part, the frame of each location.
return function(flame, sums, parts)
  local values, by_part = sums.numbering.values[sums.section:frame_key()], {}
  for i, part in ipairs(parts) do
    local session, number_of = part.recording.session, values:numberer(part.recording)
    by_part[i] = hist.numbers(session:location_count() + 1)
    for location = 1, session:location_count() do by_part[i][location] = number_of(session:symbol_id(location)) end
  end
  local symbols, frame_of = {}, {}
  for number = 1, values:count() do symbols[number] = values:value(number) end
  local names = names_of(flame, symbols)
  for i, part in ipairs(parts) do
    local session = part.recording.session
    for location = 1, session:location_count() do
      local number = by_part[i][location]
      if flame.style.lines then
        frame_of[number] = flame:code_frame(symbols[number], names[number], session:source_at(location))
      end
      frame_of[number] = frame_of[number] or flame:code_frame(symbols[number], names[number])
      by_part[i][location] = frame_of[number]
    end
  end
  return by_part
end
