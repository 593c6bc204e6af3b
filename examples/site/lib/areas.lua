-- What several of the site's modules need to know. They get it with require("areas").
local areas = {}

-- Our functions are named AREA_what.
function areas.of_function(name)
  return name:match("^(%w+)_")
end

return areas
