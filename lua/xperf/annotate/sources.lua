---The text of source files, each read once.
local system = require("xperf.core.system")

local LARGEST = 2 ^ 26
local IS_SPACE = require("xperf.lists").set({ (" \t\n\v\f\r"):byte(1, -1) })

---Its lines, with no indentation; a blank one is nil.
---@class xperf.SourceFile: { [integer]: string }
---@field modified integer

---@param path string As the debug info has it.
---@param options {prefix: string?, prefix_strip: integer?, symfs: string?}
---@return string[]
local function candidates(path, options)
  local moved = path
  for _ = 1, math.min(options.prefix_strip or 0, #path) do moved = moved:match("^/*[^/]+(/.*)") or moved end
  local list = { path }
  if options.symfs then table.insert(list, 1, options.symfs .. "/" .. path) end
  if options.prefix then table.insert(list, 1, options.prefix .. "/" .. moved) end
  return list
end

---With no patterns, which the JIT cannot compile.
---@param contents string
---@param first integer
---@param last integer
---@return string?
local function trimmed(contents, first, last)
  while first <= last and IS_SPACE[contents:byte(first)] do first = first + 1 end
  while first <= last and IS_SPACE[contents:byte(last)] do last = last - 1 end
  local line = first <= last and contents:sub(first, last) or nil
  return line and line:find("\t", 1, true) and line:gsub("\t", "  ") or line
end

---@param path string
---@return xperf.SourceFile?
local function read(path)
  local status = system.status(path)
  -- The files of /proc have no size, and may have no end.
  local contents = status and status.size > 0 and status.size <= LARGEST and system.read_file(path)
  if not status or not contents then return nil end
  local starts, at = {}, contents:find("^\239\187\191") and 3 or 0 ---@type integer[], integer?
  while at do
    starts[#starts + 1] = at + 1
    at = contents:find("\n", at + 1, true)
  end
  return setmetatable({ modified = status.modified }, { __index = function(lines, number)
    local line = starts[number] and trimmed(contents, starts[number], (starts[number + 1] or #contents + 1) - 1)
    lines[number] = line
    return line
  end })
end

---@param options table<string, any> The command's.
---@return fun(path: string): xperf.SourceFile?
return function(options)
  local files = {}
  return function(path)
    if files[path] == nil then
      for _, candidate in ipairs(candidates(path, options)) do
        files[path] = files[path] or read(candidate) or false
      end
    end
    return files[path] or nil
  end
end
