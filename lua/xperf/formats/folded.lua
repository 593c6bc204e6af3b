---Folded stacks: the frames from the outermost, between semicolons, then a space and the weight.

---@type xperf.FlameStyle
local STYLE = {
  default_key = "comm",
  -- Readers take a number after a space at the end of a stack for a second weight.
  spell = function(name) return (name:gsub(";", ":"):gsub(" ([%d.]+)$", "_%1")) end,
}

---@param tables xperf.Table[]
---@return xperf.Flame
local function flame_of(tables)
  for _, tbl in ipairs(tables) do
    local flame = require("xperf.export.table_stacks")(tbl, STYLE)
    if flame then return flame end
  end
  return require("xperf.fail")("--format folded needs a hist with stacks as keys, and no such row was printed")
end

---@type xperf.Format
return {
  flame_style = STYLE,
  write = function(document, output)
    local flame = document.flames and document.flames[1] or flame_of(document.tables)
    flame.stacks:put("folded", output)
  end,
}
