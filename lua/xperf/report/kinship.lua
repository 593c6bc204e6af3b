---What makes a function of one recording the same as one of another: its name and its object's. Where one build has
---two functions of a name, their origins count too. Otherwise they must not, since a rebuild moves an address.
local names = require("xperf.report.names")

---@param dso xperf.Dso
---@return string
local function build_of(dso)
  return dso.build_id or dso.path
end

---@param parts xperf.ProfilePart[]
---@return table<string, boolean> raw_names
local function namesakes(parts)
  local by_build, shared = {}, {}
  for _, part in ipairs(parts) do
    for location = 1, part.session:location_count() do
      local symbol = part.session.glance_at(part.session:symbol_id(location))
      local name, build = symbol.raw_name, build_of(symbol.dso)
      if name then
        local starts = by_build[build] or {}
        by_build[build], starts[name] = starts, starts[name] or symbol.start
        if starts[name] ~= symbol.start then shared[symbol.dso.name .. "\0" .. name] = true end
      end
    end
  end
  return shared
end

---@param parts xperf.ProfilePart[] Of a settled profile.
---@return fun(code: xperf.Symbol|xperf.Frame): string
return function(parts)
  local shared, origins = nil, {}
  return function(code)
    shared = shared or namesakes(parts)
    local name = code.dso.name .. "\0" .. (code.raw_name or names.of_code(code))
    if not shared[name] then return name end
    -- A recording that stores its names knows an origin only if it sampled both namesakes.
    local place = table.concat({ name, build_of(code.dso), tostring(code.start) }, "\0")
    origins[place] = origins[place] or code.origin
    return name .. "\0" .. origins[place]
  end
end
