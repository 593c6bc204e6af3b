---The probes that a binary or the kernel offers, for `xperf list`.
local files = require("xperf.probe.files")
local lists = require("xperf.lists")
local system = require("xperf.core.system")

---@param note xperf.UsdtNote
---@return string
local function describe(note)
  local types = {}
  for sign, size, is_float in note.arguments:gmatch("(%-?)(%d+)(f?)@") do
    types[#types + 1] =
      ("arg%d:%s%d"):format(#types + 1, is_float == "f" and "f" or sign == "-" and "s" or "u", 8 * size)
  end
  return (types[1] and table.concat(types, ", ") or "No arguments") .. (note.semaphore and "; has a semaphore" or "")
end

---@param word string Such as "usdt:./app" or "uprobe:libc:str*".
---@return {event: string, about: string}[] rows
return function(word)
  local kind, rest = word:match("^(%l+):(.*)$")
  local path, glob = rest:match("^([^:]*):?(.*)$")
  local about, names, prefix = {}, {}, ("%s:%s:"):format(kind, path)
  if kind == "usdt" then
    for i, note in ipairs(files.find(path, {}):usdt_notes()) do
      names[i] = note.provider .. ":" .. note.name
      about[names[i]] = about[names[i]] or describe(note)
    end
  elseif kind:find("^u") then
    names = files.find(path, {}):names()
  else
    names, glob, prefix = lists.words(system.read_file("/proc/kallsyms") or "", " [tT] (%S+)"), rest, kind .. ":"
  end
  local rows = {}
  names = lists.unique(names)
  table.sort(names)
  for _, name in ipairs(names) do
    if glob == "" or system.glob_matches(glob, name) or system.glob_matches(glob, name:match(":(.*)") or name) then
      rows[#rows + 1] = { event = prefix .. name, about = about[name] or "" }
    end
  end
  return rows
end
