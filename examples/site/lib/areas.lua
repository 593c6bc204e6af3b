-- What the site's modules share. They get it with require("areas").
local areas = {}

-- Our functions are named AREA_what.
function areas.of(sym)
  return sym.dso.in_kernel and "kernel" or sym.name:match("^_*(%a%w*)_")
end

return areas
