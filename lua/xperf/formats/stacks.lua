---What a format that holds stacks declares, and what its document gains for that.
local fail = require("xperf.fail")

local stacks = {}

---How a format wants its stacks. It finds them in its document's `profiles`.
---@class xperf.StackStyle
---@field default_key? string The key that stands in for `-s` when that is not given.
---@field labels? boolean The keys of `-s` label tracks, instead of becoming the outermost frames.
---@field threads? boolean Each thread has its own track.
---@field times? boolean Samples keep their times.
---@field all_events? boolean Each event is a measure. Otherwise it holds one event.
---@field lines? boolean Each source line is a frame.
---@field paths? boolean Objects go by their paths.
---@field spell? fun(name: string): string Frames then have these names, and nothing else.
---@field tables? boolean It shows tables too, so it suits every command, and a document may have no profile.
---@field binary? boolean It is not written to a terminal.

local SWITCH = { type = "boolean" }

---@type xperf.Schema
stacks.schema = { type = "record", fields = {
  default_key = { type = "string" }, spell = { type = "function" }, labels = SWITCH, threads = SWITCH, times = SWITCH,
  all_events = SWITCH, lines = SWITCH, paths = SWITCH, tables = SWITCH, binary = SWITCH,
} }

-- The flags that leave samples or frames out, or may.
local FILTERS = [[comms dsos symbols symbol-filter hide-unresolved pid tid cpu time where focus ignore hide prune
  collapse-recursion transform max-stack percent-limit layout]]

---@param options table<string, any>
---@return string? # The filters among a command's options, as they were typed.
function stacks.filters_in(options)
  local words = {}
  for name in FILTERS:gmatch("%S+") do
    local value = options[name:gsub("%-", "_")]
    if type(value) == "table" then value = table.concat(value, name == "where" and " --where " or ",") end
    local is_implied = name == "layout" and value == "diff"
    if value and not is_implied then
      words[#words + 1] = value == true and "--" .. name or ("--%s %s"):format(name, value)
    end
  end
  return words[1] and table.concat(words, " ")
end

---Gives a document the profiles of those of its tables that have stacks as keys.
---@param document xperf.Document
---@param format xperf.Format
---@param options table<string, any> The command's.
function stacks.complete(document, format, options)
  local style = format.stacks --[[@as xperf.StackStyle]]
  document.profiles, document.table_profiles = { unpack(document.profiles or {}) }, {}
  document.selection = document.selection or stacks.filters_in(options)
  for _, tbl in ipairs(document.tables) do
    if tbl.profile and (style.tables or not document.profiles[1]) then
      document.table_profiles[tbl] = tbl:profile(style)
      table.insert(document.profiles, document.table_profiles[tbl])
    end
  end
  if not style.tables and not document.profiles[1] then
    fail("--format %s needs a hist with stacks as keys, and no such row was printed", format.name)
  end
end

return stacks
