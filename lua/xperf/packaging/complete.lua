---`xperf --complete WORD...` answers the scripts in shells/ about the last word, from the option tables.
---The first line of the answer says what the shell should offer by itself (none, file, folder or program)
---and after which start of the word. Each further line is a whole word, a tab and a description.
local loader = require("xperf.module.loader")
local options = require("xperf.command.options")
local registry = require("xperf.command.registry")

---@alias xperf.Offers table<string, string> Descriptions by word.

---@param command xperf.Command
---@return table<string, xperf.Option>
local function by_flag(command)
  local flags = {}
  for _, option in ipairs(options.all(command)) do
    for _, name in ipairs({ option.name, unpack(option.aliases or {}) }) do flags["--" .. name] = option end
    if option.short then flags["-" .. option.short] = option end
  end
  return flags
end

---@param flags table<string, xperf.Option>
---@param word string
---@return xperf.Option? option The one that takes the next word as its value.
local function awaits_value(flags, word)
  local option = flags[word]
  if word:find("^%-[^-]") then
    for at = 2, #word do
      option = flags["-" .. word:sub(at, at)]
      if not option or option.value and at < #word then return nil end
    end
  end
  return option and option.value and option.bare == nil and option or nil
end

---@param option xperf.Option
---@param typed string
---@return string kind
---@return xperf.Offers
local function values_of(option, typed)
  local source, offers = option.complete, {}
  for _, choice in ipairs(option.choices or {}) do offers[choice] = "" end
  if source == "file" or source == "folder" then return source --[[@as string]], offers end
  if not source then return option.value:find("FILE") and "file" or "none", offers end
  for name, about in pairs(require("xperf.packaging.names")(source)) do
    -- A shipped format that is not among the choices needs more than this command has.
    local is_withheld = option.choices and require("xperf.formats").is_shipped(name)
    offers[name] = not is_withheld and about or offers[name]
  end
  return loader.kinds[source] and (typed:find("[./]") or not next(offers)) and "file" or "none", offers
end

---@param command xperf.Command
---@param words string[] The command's name, then the words up to the one being typed.
---@return string kind
---@return xperf.Offers
---@return string? start What comes before the offers in the word.
local function within(command, words)
  local flags, typed, option = by_flag(command), words[#words], nil
  for i = 2, #words - 1 do
    if not option and words[i] == "--" then return i == #words - 1 and "program" or "file", {} end
    if not option and command.runs_command and not words[i]:find("^%-") then return "file", {} end
    option = not option and awaits_value(flags, words[i]) or nil
  end
  local start = ""
  if not option and typed:find("^%-%-[^=]+=") then
    start = typed:match("^[^=]+=")
    option = flags[start:sub(1, -2)]
  end
  if option and option.value then
    start = start .. (typed:sub(#start + 1):match("^.*,") or "")
    local kind, offers = values_of(option, typed:sub(#start + 1))
    return kind, offers, start
  end
  if not typed:find("^%-") then return command.usage[1]:find("COMMAND") and "program" or "file", {} end
  local offers = {}
  for flag, described in pairs(flags) do offers[flag] = described.about end
  return "none", offers
end

---@return xperf.Offers
local function commands()
  local offers = { ["--help"] = "List the commands", ["--version"] = "Show the version" }
  for _, name in ipairs(registry.names()) do offers[name] = registry.about(name) end
  return offers
end

---@param words string[]
---@return string
return function(words)
  local typed, kind, offers, start = words[#words] or "", "none", {}, nil
  if #words <= 1 or #words == 2 and words[1] == "help" then
    offers = commands()
  elseif registry.find(words[1]) then
    kind, offers, start = within(assert(registry.find(words[1])), words)
  end
  local lines = {}
  for offer, about in pairs(offers) do
    local word = (start or "") .. offer
    -- Only what needs no quoting, since bash puts it on the command line as it is.
    if word:sub(1, #typed) == typed and not word:find("[^%w_.,:/=+@%-]") then
      lines[#lines + 1] = ("%s\t%s\n"):format(word, require("xperf.core.text").inert(about:match("[^\n]*")))
    end
  end
  table.sort(lines)
  return ("%s %s\n%s"):format(kind, start or "", table.concat(lines))
end
