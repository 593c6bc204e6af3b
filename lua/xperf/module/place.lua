---Where a value stands in a module, for messages of the form `file:line: what is wrong`.
local fail = require("xperf.fail")

---@class xperf.Place
---@field file string
---@field textual boolean Scalars are text still, as in YAML, and take their type from the schema.
---@field key? string|integer
---@field package parent? xperf.Place
---@field package find_line fun(path: (string|integer)[]): integer
local Place = {}
Place.__index = Place

local place = {}

---@param file string
---@param find_line fun(path: (string|integer)[]): integer The line of the value that these keys lead to.
---@param textual? boolean
---@return xperf.Place
function place.new(file, find_line, textual)
  local of_file = setmetatable({ file = file, find_line = find_line, textual = textual or false }, Place)
  of_file.__index = of_file
  return setmetatable({}, of_file)
end

---Lua keeps no positions for table fields, so each key is looked for after the one that holds it.
---@param file string
---@param text string
---@param first_line? integer
---@return xperf.Place
function place.in_lua(file, text, first_line)
  return place.new(file, function(path)
    local code, at = text:gsub("%-%-[^\n]*", ""), 1
    for _ = 2, first_line or 1 do at = (code:find("\n", at, true) or at) + 1 end
    for _, key in ipairs(path) do
      local name = type(key) == "string" and key:gsub("%p", "%%%0")
      at = name and code:find("%f[%w_]" .. name .. "[\"'%]%s]*=[^=]", at) or at
    end
    return require("xperf.module.source").line_at(code, at)
  end)
end

---The place of a table that the function `level` calls up has passed to the API.
---@param level integer As for `error`.
---@return xperf.Place
function place.of_caller(level)
  local frame = debug.getinfo(level + 1, "Sl") or { source = "=?", currentline = 1 }
  local file = frame.source:sub(2)
  return place.new(file, function(path)
    local text = require("xperf.core.system").read_file(file)
    local line = math.max(frame.currentline, 1)
    return text and place.in_lua(file, text, line).find_line(path) or line
  end)
end

---@param key string|integer
---@return xperf.Place
function Place:at(key)
  return setmetatable({ parent = self, key = key }, getmetatable(self))
end

---@return integer
function Place:line()
  local path, step = {}, self --[[@as any]]
  while step.parent do
    table.insert(path, 1, step.key)
    step = step.parent
  end
  return self.find_line(path)
end

---@param format string
---@param ... any
function Place:fail(format, ...)
  fail("%s:%d: %s", self.file, self:line(), format:format(...))
end

return place
