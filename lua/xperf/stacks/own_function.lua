---`xperf.own_function`: the program's own part in a stack that ends in libraries and the kernel.
local transform = require("xperf.stacks.transform")

local own_function = {}

---@type xperf.Transform[]?
local own_code
---@type table<xperf.Stack, xperf.Symbol>
local known = setmetatable({}, { __mode = "k" })

---@param symbol xperf.Symbol
---@return boolean
local function is_own(symbol)
  own_code = own_code or { transform.load("own-code") }
  local dso = symbol.dso
  local frame = {
    name = symbol.name, object = dso.name, path = dso.path, in_kernel = dso.in_kernel, inlined = symbol.inlined,
    language = dso.language,
  }
  return not transform.verdict(own_code, frame).hide
end

---@param stack xperf.Stack
---@return xperf.Symbol?
local function search(stack)
  for _, frame in ipairs(stack) do
    for _, call in ipairs(frame.inlines) do
      if is_own(call.sym) then return call.sym end
    end
  end
  return stack[1] and stack[1].sym
end

---The innermost function of a stack that the transform `own-code` does not hide, or else its leaf.
---@param stack xperf.Stack
---@return xperf.Symbol?
function own_function.of(stack)
  local symbol = known[stack] or search(stack)
  known[stack] = symbol
  return symbol
end

return own_function
