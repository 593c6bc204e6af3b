---Parses a command line by the command's option table.
local fail = require("xperf.fail")
local getopt = require("xperf.core.getopt")
local lists = require("xperf.lists")

---One of xperf's own options, as `xperf.options` gives them.
---@class xperf.Option
---@field name string The long flag. Its value is stored under this name with `_` for `-`.
---@field short? string
---@field aliases? string[] Other long flags with the same meaning.
---@field about string
---@field value? string What help calls the argument. Without it the option is a switch, with a `--no-` form.
---@field type? "integer"|"count"|"number"|"duration"|"size" A string otherwise; a count is 0 or more.
---@field choices? string[]
---@field convert? fun(word: string): any In place of `type` and `choices`: gives the value, or raises.
---@field default? any
---@field bare? any Makes the argument optional: the value when there is none.
---@field accepts? fun(word: string): boolean Whether the next word is the optional argument.
---@field counts? boolean A switch whose value is how often it was given.
---@field repeats? boolean The value is a list, with an item for each use.
---@field follows? string With `repeats`: items are `{ value, after }`, after that many uses of the named option.
---@field list? boolean The value is a list, from commas and from repeats.
---@field needs? string The option without which it has no meaning.
---@field complete? string For shells: "file", "folder", "event" or a kind of module.

---@class xperf.Command
---@field about string
---@field usage string[] Each without the leading "xperf NAME".
---@field options (xperf.Option|xperf.Option[])[] Lists are shared groups of options.
---@field lacks? string perf's flags that xperf refuses, between spaces: each is LONG or LONG/LETTER.
---@field runs_command? boolean Flags end at the first ordinary word.
---@field variant? fun(arguments: string[]): xperf.Command? Takes its place for some command lines.
---@field subcommands? table<string, fun(): xperf.Command> Those that its first word may name.
---@field examples? string[]
---@field failure_status? integer
---@field run fun(options: table<string, any>, words: string[]): integer?

local options = {}

local HELP = { name = "help", short = "h", about = "Show this help" }
local EXPECTED = {
  integer = "a whole number", count = "a whole number, 0 or more", number = "a number",
  duration = "a duration such as 10ms", size = "a size such as 64K",
}

local parsed = setmetatable({}, { __mode = "k" })

---Whether these are the values that `parse` gave, where any option's name may be a key.
---@param values table
---@return boolean
function options.is_parsed(values)
  return parsed[values] ~= nil
end

---@param command {options: table}
---@return xperf.Option[]
function options.all(command)
  local all = {}
  for _, entry in ipairs(command.options) do
    lists.append(all, entry.name and { entry } or entry)
  end
  all[#all + 1] = HELP
  return all
end

---A copy of a shared group, for a command that gives some of its options other letters.
---@param group xperf.Option[]
---@param letters table<string, string> By long name; "" for none.
---@return xperf.Option[]
function options.with_letters(group, letters)
  local copies = {}
  for i, option in ipairs(group) do
    copies[i] = require("xperf.maps").copy(option)
    local letter = letters[option.name] or option.short
    copies[i].short = letter ~= "" and letter or nil
  end
  return copies
end

---Where the parsed values hold an option's.
---@param option {name: string}
---@return string
function options.key_of(option)
  return (option.name:gsub("%-", "_"))
end

---@param option xperf.Option
---@param word string
---@return any
function options.convert(option, word)
  if option.convert then return option.convert(word) end
  if option.choices then
    for _, choice in ipairs(option.choices) do
      if choice:lower() == word:lower() then return choice end
    end
    fail("--%s: %s", option.name, require("xperf.suggest").unknown("value", word, option.choices))
  end
  if not option.type then return word end
  local counts = option.type == "count"
  local value = require("xperf.units")["parse_" .. (counts and "integer" or option.type)](word)
  if not value or counts and value < 0 then
    fail("--%s needs %s, not '%s'", option.name, EXPECTED[option.type], word)
  end
  return value
end

---@param command xperf.Command
---@return table[] flags
local function flags_of(command)
  local flags = {}
  for _, option in ipairs(options.all(command)) do
    local argument = not option.value and "none" or option.bare ~= nil and "optional" or "required"
    flags[#flags + 1] = { name = option.name, short = option.short, argument = argument, option = option }
    for _, alias in ipairs(option.aliases or {}) do
      flags[#flags + 1] = { name = alias, argument = argument, option = option }
    end
    if argument == "none" then
      local opposite = option.name:match("^no%-(.*)") or "no-" .. option.name
      flags[#flags + 1] = { name = opposite, argument = argument, option = option, negated = true }
    end
  end
  -- Listed so that none is taken for the abbreviation of a flag that means something else.
  local taken = {}
  for _, flag in ipairs(flags) do taken[flag.short or ""], taken[flag.name] = true, true end
  for name, letter in (command.lacks or ""):gmatch("([^%s/]+)/?(%a?)") do
    local short = letter ~= "" and not taken[letter] and letter or nil
    flags[#flags + 1] = not taken[name] and { name = name, short = short, argument = "optional" } or nil
  end
  return flags
end

---@param values table<string, any>
---@param option xperf.Option
---@param word? string
local function store(values, option, word)
  local key = options.key_of(option)
  if not word then
    values[key] = option.bare
  elseif option.follows then
    values[key] = values[key] or {}
    table.insert(values[key], { value = options.convert(option, word), after = #(values[option.follows] or {}) })
  elseif option.list or option.repeats then
    if not word:find(option.list and "[^, ]" or ".") then fail("--%s needs a value", option.name) end
    values[key] = values[key] or {}
    for item in word:gmatch(option.list and "[^,]+" or ".+") do
      table.insert(values[key], options.convert(option, option.list and item:match("^%s*(.-)%s*$") or item))
    end
  else
    values[key] = options.convert(option, word)
  end
end

---@param flags table[]
---@param flag? table
---@param typed string
---@param problem string
local function refuse(flags, flag, typed, problem)
  if problem == "incomplete" then fail("%s needs a value", typed) end
  if flag then fail("%s takes no value", typed) end
  local known, longer = {}, {}
  for _, other in ipairs(flags) do
    local name = other.option and "--" .. other.name
    known[#known + 1], longer[#longer + 1] = name, name and name:sub(1, #typed) == typed and name or nil
  end
  if longer[1] then fail("%s could be %s", typed, table.concat(longer, ", ")) end
  local nearest = #typed > 2 and require("xperf.suggest").nearest(typed, known)
  fail("unknown option %s; %s", typed, nearest and "did you mean " .. nearest .. "?" or "see --help")
end

---@param command xperf.Command|{options: table}
---@param arguments string[]
---@return table<string, any> values With `after_dashes`, the index of the first word after `--`.
---@return string[] words What was not an option.
function options.parse(command, arguments)
  local flags = flags_of(command)
  local parser, values, words = getopt(flags, arguments), {}, {}
  while true do
    local flag, word, problem = parser:next()
    local option = flag and flag.option
    if problem then
      refuse(flags, flag, word --[[@as string]], problem)
    elseif not flag then
      if word == "--" then values.after_dashes = #words + 1 end
      if not word or word == "--" or command.runs_command then break end
      words[#words + 1] = parser:take()
    elseif not option then
      fail("perf's --%s%s is not supported; see --help for what is", flag.name,
        flag.short and (" (-%s)"):format(flag.short) or "")
    elseif not option.value then
      local key = options.key_of(option)
      values[key] = not flag.negated and (not option.counts or (values[key] or 0) + 1)
    else
      local following = not word and option.accepts and parser:peek()
      store(values, option, following and option.accepts(following) and parser:take() or word)
    end
  end
  for word in parser.take, parser do words[#words + 1] = word end
  for _, option in ipairs(options.all(command)) do
    local key = options.key_of(option)
    if values[key] and option.needs and not values[options.key_of({ name = option.needs })] then
      fail("--%s needs --%s", option.name, option.needs)
    end
    if values[key] == nil then values[key] = option.default end
  end
  parsed[values] = true
  return values, words
end

return options
