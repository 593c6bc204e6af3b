---The text of source files, each read once.
local system = require("xperf.core.system")

local LARGEST = 2 ^ 26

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

---@param path string
---@return xperf.SourceFile?
local function read(path)
  local status = system.status(path)
  -- The files of /proc have no size, and may have no end.
  local contents = status and status.size > 0 and status.size <= LARGEST and system.read_file(path)
  if not status or not contents then return nil end
  local lines = { modified = status.modified }
  for line in (contents:gsub("^\239\187\191", "") .. "\n"):gmatch("([^\n]*)\n") do lines[#lines + 1] = line end
  return lines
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
