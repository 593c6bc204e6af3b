---Reads the LuaCATS annotations of the library: its classes with their fields and methods, and its aliases.
local system = require("xperf.core.system")

local annotations = {}

---A field, a method's parameter or result, or an alias.
---@class xperf.AnnotatedValue
---@field name string With a `?` if it is optional.
---@field type string
---@field about string
---@field is_internal? boolean

---@class xperf.AnnotatedMethod
---@field name string With the colon or the dot in front.
---@field about string
---@field params xperf.AnnotatedValue[]
---@field returns xperf.AnnotatedValue[]
---@field is_internal? boolean

---@class xperf.AnnotatedType
---@field name string
---@field about string
---@field is? string An alias's type, or a class's parent.
---@field fields xperf.AnnotatedValue[]
---@field methods xperf.AnnotatedMethod[]

local DEPTHS = { ["("] = 1, ["{"] = 1, ["<"] = 1, ["["] = 1, [")"] = -1, ["}"] = -1, [">"] = -1, ["]"] = -1 }

---A type ends at the first blank that is outside brackets and follows no colon, comma or bar.
---@param text string
---@return string type
---@return string rest
local function split_type(text)
  local depth = 0
  for at = 1, #text do
    local character = text:sub(at, at)
    depth = depth + (DEPTHS[character] or 0)
    if character == " " and depth == 0 and not text:find("^[:,|]", at - 1) then
      return text:sub(1, at - 1), (text:sub(at + 1):gsub("^# ", ""))
    end
  end
  return text, ""
end

---@param text string What follows `@field` or `@param`.
---@return xperf.AnnotatedValue
local function parse_value(text)
  local visibility = text:match("^(package) ") or text:match("^(private) ")
  local name, rest = text:match("^(%S+) (.*)", visibility and #visibility + 2 or 1)
  local type, about = split_type(rest or "")
  return { name = name or text, type = type, about = about, is_internal = visibility ~= nil or about:find("^Internal") }
end

---A comment's opening text, and its tags with their continuation lines joined.
---@param lines string[]
---@return string about
---@return {[1]: string, [2]: string}[] tags
local function parse_comment(lines)
  local about, tags = {}, {}
  for _, line in ipairs(lines) do
    local tag, text = line:match("^@(%a+) ?(.*)")
    if tag then
      tags[#tags + 1] = { tag, text }
    elseif tags[1] then
      tags[#tags][2] = tags[#tags][2] .. " " .. line:match("^%s*(.*)")
    else
      about[#about + 1] = line
    end
  end
  return table.concat(about, " "), tags
end

---@param name string
---@param about string
---@param tags {[1]: string, [2]: string}[]
---@return xperf.AnnotatedMethod
local function method_of(name, about, tags)
  local method = { name = name, about = about, params = {}, returns = {}, is_internal = about:find("^Internal") }
  for _, tag in ipairs(tags) do
    if tag[1] == "param" then
      table.insert(method.params, parse_value(tag[2]))
    elseif tag[1] == "return" then
      table.insert(method.returns, { type = (split_type(tag[2])), name = "", about = "" })
    elseif tag[1] == "package" or tag[1] == "private" then
      method.is_internal = true
    end
  end
  return method
end

---@param types table<string, xperf.AnnotatedType> Gets what the comment declares.
---@param about string
---@param tags {[1]: string, [2]: string}[]
---@return xperf.AnnotatedType? class
local function declare_types(types, about, tags)
  local class
  for _, tag in ipairs(tags) do
    local name, rest = tag[2]:match("^([%w_.]+):? ?(.*)")
    if tag[1] == "class" or tag[1] == "alias" then
      class = types[name] or { name = name, about = "", fields = {}, methods = {} }
      class.about, class.is = about ~= "" and about or class.about, rest ~= "" and split_type(rest) or class.is
      types[name] = class
    elseif tag[1] == "field" and class then
      table.insert(class.fields, parse_value(tag[2]))
    end
  end
  return class
end

---@param types table<string, xperf.AnnotatedType>
---@param source string
local function read_source(types, source)
  local comment, class_in = {}, {}
  for line in (source .. "\n"):gmatch("([^\n]*)\n") do
    if line:sub(1, 3) == "---" then
      comment[#comment + 1] = line:sub(4)
    elseif comment[1] then
      local about, tags = parse_comment(comment)
      local variable, owner, name = line:match("^local ([%w_]+) ="), line:match("^function ([%w_]+)([:.][%w_]+)")
      class_in[variable or ""] = declare_types(types, about, tags)
      if class_in[owner] and not name:find("^%.__") then
        table.insert(class_in[owner].methods, method_of(name, about, tags))
      end
      comment = {}
    end
  end
end

---@param folder string
---@param types? table<string, xperf.AnnotatedType>
---@return table<string, xperf.AnnotatedType> types By name, from all the Lua files under the folder.
function annotations.read(folder, types)
  types = types or {}
  for _, name in ipairs(system.list_folder(folder)) do
    local path = folder .. "/" .. name
    if name:find("%.lua$") then
      read_source(types, assert(system.read_file(path)))
    elseif system.file_type(path) == "folder" then
      annotations.read(path, types)
    end
  end
  return types
end

return annotations
