---The document: all that a command has to say, as a format gets it.
local guard = require("xperf.module.guard")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local tables = require("xperf.table")
local text = require("xperf.core.text")

local document = {}

---Why a number may mislead.
---@class xperf.Note
---@field kind string For programs, such as `lost`.
---@field message string

---One source of a document's numbers.
---@class xperf.Measured
---@field file? string The recording.
---@field host? string
---@field command? string The command line that was measured.
---@field duration? number In nanoseconds.
---@field events? string[]

---What a format writes.
---@class xperf.Document
---@field title? string
---@field tables xperf.Table[]
---@field notes xperf.Note[] With those of the tables.
---@field measured xperf.Measured[] With those of the tables.
---@field streaming? boolean It is one of a series, as from `top` or `stat -I`, whose columns have to stay the same.
---@field continued? boolean It is not the first of its series.
---@field rows_only? boolean The user asked for no headings.
---@field preamble? string Lines that text has first, as for `report --header`. They are inert already.
---@field page? string A layout's own text, in place of the tables. It is inert already.
---@field separator? string What the user wants between fields, with `-t`.
---@field filters? table<string, string[]> The names that the user's filters gave, by the filter.
---@field counting? xperf.CountingFacts What `stat` measured, beyond its tables.
---@field plots? xperf.Plot[] For a format that takes a `whole_series`.
---@field profiles? xperf.Profile[] For a format that declares `stacks`. Unless it shows tables too, there is one.
---@field selection? string For such a format: the user's filters, as they were typed.
---@field table_profiles? table<xperf.Table, xperf.Profile> Internal. The profiles that were made from tables.

document.FIELDS = {
  "title", "tables", "notes", "measured", "streaming", "continued", "rows_only", "preamble", "page", "separator",
  "filters", "counting", "plots", "profiles", "selection", "table_profiles",
}

local metatable = { __index = guard.strict("field of a document", lists.set(document.FIELDS)) }

---@param notes (xperf.Note|string)[]
---@return xperf.Note[] # Each message once.
local function distinct_notes(notes)
  local distinct, is_listed = {}, {}
  for _, note in ipairs(notes) do
    if type(note) == "string" then note = { kind = "note", message = note } end
    if type(note) ~= "table" or type(note.message) ~= "string" then error("a note is text, or has a 'message'", 0) end
    if not is_listed[note.message] then distinct[#distinct + 1], is_listed[note.message] = note, true end
  end
  return distinct
end

---@param list xperf.Measured[]
---@return xperf.Measured[] # Each recording once.
local function distinct_sources(list)
  local distinct, is_listed = {}, {}
  for _, source in ipairs(list) do
    local identity = source.file or source
    if not is_listed[identity] then distinct[#distinct + 1], is_listed[identity] = source, true end
  end
  return distinct
end

---@param parts table The fields of a document. Its tables may be plain ones, as `xperf.table` takes them.
---@return xperf.Document
function document.new(parts)
  local self = maps.copy(parts)
  self.tables = {}
  self.preamble = parts.preamble and text.inert_lines(parts.preamble)
  self.page = parts.page and text.inert_lines(tostring(parts.page))
  for i, given in ipairs(parts.tables) do
    self.tables[i] = tables.is(given) and given or tables.new(given)
  end
  local notes, measured = lists.copy(parts.notes), lists.copy(parts.measured)
  for _, tbl in ipairs(self.tables) do
    lists.append(notes, tbl.notes)
    lists.append(measured, tbl.measured)
  end
  self.notes, self.measured = distinct_notes(notes), distinct_sources(measured)
  return setmetatable(self, metatable)
end

return document
