---Formats as a kind of module: what one declares, and how it is found.
local guard = require("xperf.module.guard")
local loader = require("xperf.module.loader")
local schema = require("xperf.module.schema")
local stacks = require("xperf.formats.stacks")
local system = require("xperf.core.system")

local formats = {}

---What `xperf.format` takes.
---@class xperf.Format
---@field write fun(document: xperf.Document, out: xperf.Output) Writes the whole document.
---@field about? string One line for `xperf list formats`.
---@field holds_notes? boolean The notes are in the output, so they do not go to stderr.
---@field for_people? boolean A script's tables are written as they come, each as a document, and not at the end.
---@field pages? boolean On a terminal the output goes through the pager.
---@field shows_details? boolean It prints the lines under each row, so reports work out their call graphs.
---@field shows_nested? boolean It prints nested columns, so `report -g` adds its call graphs as one.
---@field sample_rows? "csv"|"json" How `script` streams a row for each sample in this format, if it can.
---@field timeline? boolean Reports and scripts give it the tables `timeline` and `spans`, of what happened when.
---@field like_perf? boolean Reports make their rows and labels as perf does.
---@field counts? boolean It is only for `stat`, whose documents have `counting`.
---@field replaces? boolean In `stat`, each interval's document replaces the file of the one before.
---@field whole_series? boolean `stat` writes one document at the end, with all intervals and their `plots`.
---@field note_line? fun(note: xperf.Note): string A note as a line that may stand among its own, on stderr.
---@field stacks? xperf.StackStyle It holds stacks, and wants them so.
---@field name? string Internal.

local SWITCH = { type = "boolean" }

---@type xperf.Schema
formats.schema = { type = "record", fields = {
  write = { type = "function", required = true }, about = { type = "string" }, stacks = stacks.schema,
  holds_notes = SWITCH, for_people = SWITCH, pages = SWITCH, shows_details = SWITCH, shows_nested = SWITCH,
  timeline = SWITCH,
  like_perf = SWITCH, counts = SWITCH, replaces = SWITCH, whole_series = SWITCH, note_line = { type = "function" },
  sample_rows = { type = "string", choices = { "csv", "json" } },
} }

---@param module xperf.Module
---@return xperf.Format
function formats.compile(module)
  local format = schema.check(formats.schema, module.value, module.place)
  format.name, format.write = module.name, guard.located(format.write)
  return format
end

local EXAMPLE = {
  name = "example", title = "An example", totals = { overhead = 100, samples = 4, sym = "total" },
  columns = { { name = "overhead", format = "percent" }, { name = "samples", format = "count" }, "sym" },
  rows = { { overhead = 75, samples = 3, sym = "parse" }, { overhead = 25, samples = 1, sym = "main" } },
}

---Also has the format write a made-up document.
---@param module xperf.Module
---@return string summary
function formats.check(module)
  local format = formats.compile(module)
  if format.stacks or format.counts or format.timeline then return "a format" end
  local document = require("xperf.formats.document").new({
    title = "A title", tables = { EXAMPLE }, notes = { { kind = "example", message = "A note" } },
  })
  require("xperf.formats.output").capture(function(out) format.write(document, out) end)
  return "a format, which wrote an example"
end

---@param name string
---@return boolean
function formats.is_shipped(name)
  return system.status(("%s/lua/modules/formats/%s.lua"):format(require("xperf.host").home, name)) ~= nil
end

local loaded = {}

---@param word? string A format's name, or a path; by default `text`.
---@return xperf.Format
function formats.find(word)
  word = word or "text"
  if not loaded[word] then
    local module, names = loader.find("formats", word)
    loaded[word] = module and formats.compile(module) or guard.unknown("format", word, names or {})
  end
  return loaded[word]
end

return formats
