---The `-g` option, which styles call graphs.
local fail = require("xperf.fail")
local names = require("xperf.report.names")

local graph = {}

---@class xperf.GraphStyle
---@field type "graph"|"fractal"|"flat"|"folded"|"none"
---@field threshold number In percent.
---@field limit? integer Of flat or folded stacks under one row, or of a graph's branches at one point.
---@field order? "caller"|"callee"
---@field key xperf.Key What a frame shows.
---@field value "percent"|"period"|"count"

local WORDS = {
  graph = "type", fractal = "type", flat = "type", folded = "type", none = "type", caller = "order", callee = "order",
  ["function"] = "frames", address = "frames", srcline = "frames", percent = "value", period = "value", count = "value",
}
local FRAME_KEYS = { ["function"] = "sym", address = "symoff" }

---@type xperf.Key
local FUNCTION_AND_LINE = { name = "srcline", title = "Source:Line", from = "frame", value = function(frame)
  local name = frame.sym.known and names.of_code(frame.sym) or names.of_unnamed(frame.dso.name)
  local own = not frame.sym.inlined and frame.inlines[#frame.inlines] or frame -- not the line of what it inlined
  return own.file and name .. " " .. own.srcline or name
end }

---Whether a word after `-g` is its argument.
---@param word string
---@return boolean
function graph.is_style(word)
  local first = word:match("^[^,]*")
  return WORDS[first:lower()] ~= nil or first:find("^[%d.]+$") ~= nil
end

---@param words? string Such as "graph,0.5,caller".
---@return xperf.GraphStyle
function graph.parse_style(words)
  local style, numbers = { type = "graph", value = "percent", frames = "function" }, {}
  for word in (words or ""):lower():gmatch("[^,%s]+") do
    local number = require("xperf.units").parse_number(word)
    if number and number >= 0 then
      numbers[#numbers + 1] = number
    else
      style[WORDS[word] or fail("-g: %s", require("xperf.suggest").unknown("word", word, WORDS))] = word
    end
  end
  style.threshold, style.limit = numbers[1] or 0.5, numbers[2] ~= 0 and numbers[2] or nil
  style.key = FRAME_KEYS[style.frames] and require("xperf.report.key").find(FRAME_KEYS[style.frames])
    or FUNCTION_AND_LINE
  return style
end

return graph
