---The public calls that print: `xperf.write`, `xperf.render` and `xperf.escape`.
local command_options = require("xperf.command.options")
local guard = require("xperf.module.guard")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local outlet = require("xperf.command.outlet")
local present = require("xperf.formats.present")
local sink = require("xperf.core.sink")
local tables = require("xperf.table")
local text = require("xperf.core.text")

local writing = {}

---What `xperf.write` takes. In a command or a script, `format`, `output`, `strict` and `quiet` are by default the
---user's flags. A command may also pass its own options.
---@class xperf.WriteOptions
---@field format? string A format's name or path; by default `text`.
---@field output? string A file, which appears whole or not at all; by default standard output.
---@field title? string Heads the document.
---@field notes? (string|xperf.Note)[] Besides those of the tables.
---@field measured? xperf.Measured[] Besides those of the tables.
---@field strict? boolean Any note is an error, after all has been written.
---@field quiet? boolean Notes do not go to stderr.
---@field rows_only? boolean Text has no headings.
---@field streaming? boolean The document is one of a series.
---@field continued? boolean It is not the first of its series.
---@field stdio_color? "always"|"never"|"auto" Whether text is coloured.

---A table or a list of them. Each may be a plain one, as `xperf.table` takes it.
---@alias xperf.Writable xperf.Table|xperf.TableSpec|(xperf.Table|xperf.TableSpec)[]

local DOCUMENT_KEYS = { "title", "notes", "measured", "rows_only", "streaming", "continued" }
local FLAG_KEYS = { "format", "output", "strict", "quiet", "stdio_color" }
local OPTION_KEYS = lists.set(lists.append(lists.copy(DOCUMENT_KEYS), FLAG_KEYS))

---@param options? table<string, any>
---@return xperf.WriteOptions
local function checked_options(options)
  if not command_options.is_parsed(options or {}) then
    guard.keys(options or {}, OPTION_KEYS, "option of write")
    return options or {}
  end
  ---@cast options table
  return maps.copy(options) -- in which a name that the command lacks is no error
end

---@param given any A table, a list of them, or a document.
---@param options table<string, any>
---@return table parts
local function parts_of(given, options)
  if type(given) ~= "table" then error("this needs a table, or a list of tables, to write", 0) end
  if tables.is(given) or rawget(given, "columns") or rawget(given, "rows") then given = { given } end
  local parts = rawget(given, "tables") and maps.copy(given) or { tables = given }
  local checked = {}
  for i, tbl in ipairs(parts.tables) do
    if type(tbl) ~= "table" or not (tables.is(tbl) or tbl.columns or tbl.rows) then
      error(("item %d is not a table of rows; xperf.table makes one from plain rows"):format(i), 0)
    end
    checked[i] = tables.checked(tbl)
  end
  parts.tables = checked
  local notes = lists.copy(parts.notes)
  lists.append(notes, type(options.notes) == "string" and { options.notes } or options.notes)
  for _, name in ipairs(DOCUMENT_KEYS) do
    if options[name] ~= nil then parts[name] = options[name] end
  end
  parts.notes = notes
  return parts
end

---A script's command makes one document of all that the script prints.
---@param parts table
local function hand_to_script(parts)
  for i, tbl in ipairs(parts.tables) do
    if i == 1 and parts.notes[1] then
      tbl = tbl:select(tbl.columns)
      tbl.notes = lists.append(lists.copy(tbl.notes), parts.notes)
    end
    outlet.put(tbl, i == 1 and parts.title or nil)
  end
end

---@param given any
---@param options? xperf.WriteOptions
function writing.write(given, options)
  options = checked_options(options)
  local parts = parts_of(given, options)
  if outlet.is_taken() and not options.format and not options.output then return hand_to_script(parts) end
  local flags = { streaming = parts.streaming }
  for _, name in ipairs(FLAG_KEYS) do
    flags[name] = options[name]
    if flags[name] == nil then flags[name] = outlet.defaults[name] end
  end
  local shared = outlet.defaults.open_output and outlet.defaults.open_output(flags)
  if not shared then return present.document(parts, flags) end
  local document = present.write(parts, shared, flags)
  if outlet.defaults.on_document then outlet.defaults.on_document(document) end
  local notes = document.notes
  if flags.strict and notes[1] then return present.finish(shared, notes, flags) end
  if parts.streaming then shared:publish() end
  present.notes(notes, flags)
end

---@param given any
---@param options? xperf.WriteOptions
---@return string
function writing.render(given, options)
  options = checked_options(options)
  local memory = sink.memory()
  present.write(parts_of(given, options), memory, { format = options.format })
  return memory:contents()
end

---@param value any
---@param escape xperf.Escape
---@param separator? string
---@return string
function writing.escape(value, escape, separator)
  if not text.ESCAPES[escape] then guard.unknown("escape", escape, text.ESCAPES) end
  return text.field(value, separator, escape)
end

return writing
