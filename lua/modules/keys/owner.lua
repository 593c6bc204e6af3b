local xperf = require("xperf")

local PLACES = { ".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS" }
local UNOWNED, OUTSIDE = "(unowned)", "(no source in the repository)"
-- Compilers and package managers keep files here with names such as src/lib.rs, which any repository has.
local FOREIGN = {
  "^/usr/include/", "^/usr/local/include/", "^/usr/lib", "^/usr/local/go/", "^/rustc/", "/registry/src/", "/pkg/mod/",
  "/site%-packages/", "/node_modules/",
}

---@class xperf.OwnerRule
---@field line integer
---@field section integer
---@field globs string[] One for each part of a path; "**" stands for any number of parts.
---@field owners string[]
---@field excludes boolean

---@class xperf.Repository
---@field root string
---@field rules table<string, xperf.OwnerRule[]> By a name that a path must have to match; "" for the rest.
---@field sections integer
---@field tops table<string, boolean> The names that rules start with.

---@param path string
---@return string[]
local function parts_of(path)
  local parts = {}
  for part in path:gmatch("[^/]+") do parts[#parts + 1] = part ~= "." and part or nil end
  return parts
end

---@param line string
---@return string? name Of the GitLab section that it starts.
---@return string? rest
local function section_heading(line)
  local name, rest = line:match("^%s*^?%[([^%]]+)%](.*)")
  rest = rest and rest:gsub("^%[%d+%]", "") .. " "
  if rest and rest:find("^%s") then return name:lower(), rest end
end

---@param text string
---@return string[] owners
---@return boolean valid Every word before any comment is a user, a team or an address.
local function owners_in(text)
  local owners, valid = {}, true
  for word in text:gsub("#.*", ""):gmatch("%S+") do
    if word:find("@[%w_]") then owners[#owners + 1] = word else valid = false end
  end
  return owners, valid
end

---@param pattern string
---@param gitlab boolean
---@return string[]
local function globs_of(pattern, gitlab)
  -- GitHub has no ranges, and anchors a pattern that has a slash anywhere but at its end.
  local globs = parts_of(gitlab and pattern or pattern:gsub("\\?([%[%]])", "\\%1"))
  if not pattern:find(gitlab and "^/" or "/.") then table.insert(globs, 1, "**") end
  if pattern:find("/$") or globs[#globs] == "**" then
    table.move({ "*", "**" }, 1, 2, #globs + 1, globs)
  elseif globs[#globs] ~= "*" then
    globs[#globs + 1] = "**"
  end
  return globs
end

---@param repository xperf.Repository
---@param rule xperf.OwnerRule
local function add_rule(repository, rule)
  local needed = ""
  for _, glob in ipairs(rule.globs) do needed = glob:find("[*?%[\\]") and needed or glob end
  repository.rules[needed] = repository.rules[needed] or {}
  table.insert(repository.rules[needed], rule)
  repository.tops[rule.globs[rule.globs[1] == "**" and 2 or 1]] = true
end

---@param root string
---@param file string
---@return xperf.Repository
local function parse(root, file)
  local lines, gitlab = {}, file:find("/%.gitlab/[^/]*$") ~= nil
  for line in xperf.read_text(file):gmatch("%S[^\n]*") do
    lines[#lines + 1], gitlab = line, gitlab or section_heading(line) ~= nil
  end
  local repository, sections, section, defaults = { root = root, rules = {}, sections = 1, tops = {} }, {}, 1, {}
  for number, line in ipairs(lines) do
    local name, rest = section_heading(line)
    if name then
      if not sections[name] then repository.sections = repository.sections + 1 end
      sections[name] = sections[name] or repository.sections
      section, defaults = sections[name], owners_in(rest or "")
    elseif not line:find("^#") then
      local bang, pattern, after = line:gsub("\\ ", "\0"):match("^(!?)(%S*)(.*)")
      local owners, valid = owners_in(after)
      if gitlab or valid and bang == "" then
        add_rule(repository, {
          line = number, section = section, globs = globs_of(pattern:gsub("%z", " "), gitlab),
          owners = owners[1] and owners or defaults, excludes = bang == "!",
        })
      end
    end
  end
  return repository
end

---@param folder string
---@return string? file
local function codeowners_in(folder)
  for _, place in ipairs(PLACES) do
    if xperf.file_type(folder .. "/" .. place) == "file" then return folder .. "/" .. place end
  end
end

---@param given string A repository, a folder in one, or the file itself.
---@return xperf.Repository
local function open(given)
  local path = xperf.real_path((given:gsub("^~/", function() return (os.getenv("HOME") or "~") .. "/" end)))
  if not path then error(("owner=%s: there is no such folder; name the repository"):format(given), 0) end
  local file, folder = xperf.file_type(path) == "file" and path or nil, path --[[@as string?]]
  while folder and not file do
    file = codeowners_in(folder)
    folder = not xperf.file_type(folder .. "/.git") and folder:match("^(.*)/") or nil
  end
  if not file then
    error(("%s is not in a repository with a CODEOWNERS file; name one, as in -s owner=DIR"):format(path), 0)
  end
  local root, last = file:match("^(.*)/"), file:match("([^/]*)/[^/]*$")
  local is_inner = (last == "docs" or last == ".github" or last == ".gitlab") and not xperf.file_type(root .. "/.git")
  return parse(is_inner and root:match("^(.*)/") or root, file)
end

---@param globs string[]
---@param parts string[]
---@return boolean
local function matches(globs, parts)
  local reached = { [0] = true } -- The numbers of parts that the globs so far can stand for.
  for _, glob in ipairs(globs) do
    local further = { [0] = glob == "**" and reached[0] }
    for i, part in ipairs(parts) do
      if glob == "**" then
        further[i] = reached[i] or further[i - 1]
      else
        further[i] = reached[i - 1] and xperf.glob_matches(glob, part)
      end
    end
    reached = further
  end
  return reached[#parts] or false
end

---The last rule that matches in each section decides, unless one excludes the file.
---@param repository xperf.Repository
---@param parts string[]
---@return string?
local function owners_of(repository, parts)
  local deciding, owners, seen = {}, {}, {}
  for _, name in ipairs({ "", unpack(parts) }) do
    for _, rule in ipairs(repository.rules[name] or {}) do
      local other = deciding[rule.section]
      local outranks = not other or rule.excludes or rule.line > other.line and not other.excludes
      if outranks and matches(rule.globs, parts) then deciding[rule.section] = rule end
    end
  end
  for _, rule in pairs(deciding) do
    if not rule.excludes then
      for _, owner in ipairs(rule.owners) do
        -- Neither host minds the letter case or the order of names, so these must not split a team's row.
        if not seen[owner:lower()] then seen[owner:lower()], owners[#owners + 1] = true, owner:lower() end
      end
    end
  end
  table.sort(owners)
  return owners[1] and table.concat(owners, " ")
end

---Where a recorded source file is in the repository, even if it was built in another folder.
---@param repository xperf.Repository
---@param path string
---@return string[]? parts
---@return boolean? doubtful Only its name matches.
local function locate(repository, path)
  local root, parts = repository.root .. "/", parts_of(path)
  if path:sub(1, #root) == root then return parts_of(path:sub(#root)) end
  for _, pattern in ipairs(FOREIGN) do
    if path:find(pattern) then return nil end
  end
  local function type_of(first, last) return xperf.file_type(root .. table.concat(parts, "/", first, last)) end
  for _, fits in ipairs({
    function(i) return i < #parts and type_of(i, #parts) == "file" end,
    -- The file has since been removed, or there are no sources here to look at.
    function(i) return i < #parts - 1 and type_of(i, #parts - 1) == "folder" end,
    function(i) return i < #parts and repository.tops[parts[i]] and not type_of(i, i) end,
    function(i) return i == #parts and type_of(i, i) == "file" end,
  }) do
    for i = 1, #parts do
      if parts[i] ~= ".." and fits(i) then return { unpack(parts, i) }, i == #parts and i > 1 end
    end
  end
end

---Node.js and Python put the source file in the names of their perf maps.
---@param call xperf.Frame
---@return string?
local function source_of(call)
  if call.file or call.dso.kind ~= "jit" then return call.file or nil end
  return call.sym.name:match("^py::.-:(/.*)$") or call.sym.name:gsub("file://", ""):match(" (/.-):[%d:]+$")
end

---The first owner among calls that go outwards. Unowned code of the repository outranks code from elsewhere.
---@param calls xperf.Frame[]
---@param owner_of fun(call: xperf.Frame): string
---@return string
local function innermost(calls, owner_of)
  local found = OUTSIDE
  for i = 1, #calls do
    local owner = owner_of(calls[i])
    if owner == UNOWNED then found = owner elseif owner ~= OUTSIDE then return owner end
  end
  return found
end

---@param repository xperf.Repository
---@return fun(frame: xperf.Frame): string An owner, UNOWNED or OUTSIDE.
local function biller(repository)
  local files, frames = {}, setmetatable({}, { __mode = "k" })
  local function describe(path)
    local parts, doubtful = locate(repository, path)
    return {
      owner = parts and (owners_of(repository, parts) or UNOWNED) or OUTSIDE,
      text = parts and doubtful and xperf.read_text(repository.root .. "/" .. parts[1]),
    }
  end
  local function owner_of_call(call)
    local path = source_of(call)
    if not path then return OUTSIDE end
    files[path] = files[path] or describe(path)
    -- Any library may have a util.c; it is ours only if ours mentions the function.
    local text = files[path].text
    local name = text and call.sym.name:gsub("%b<>", ""):gsub("^%a+:+%p?", ""):match("([%a_][%w_]*)[^:]*$")
    return name and not text:find(name, 1, true) and OUTSIDE or files[path].owner
  end
  return function(frame)
    -- Code with no frame pointers leaves a different stray address in nearly every stack.
    if frame.dso.kind == "unknown" then return OUTSIDE end
    frames[frame] = frames[frame] or innermost(frame.inlines, owner_of_call)
    return frames[frame]
  end
end

local billers = {}

return xperf.sort_key {
  about = "The CODEOWNERS of the innermost frame that has any; owner=DIR names the repository",
  title = "Owner",
  from = "stack",
  argument = ".",
  ---@param stack xperf.Stack
  ---@param repository string
  value = function(stack, repository)
    billers[repository] = billers[repository] or biller(open(repository))
    return innermost(stack, billers[repository])
  end,
}
