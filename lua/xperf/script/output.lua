---Takes the tables that a script prints, so that they obey --format and are written however the script ends.
local formats = require("xperf.formats")
local outlet = require("xperf.command.outlet")
local present = require("xperf.formats.present")
local sink = require("xperf.core.sink")
local text = require("xperf.core.text")

local output = {}

---@class xperf.ScriptOutput
---@field options table<string, any> The command's, once they are known.
---@field tables integer How many the script has printed.
---@field has_rows boolean Some table was not empty.
---@field conclude? fun(): xperf.Note[] Ends a run that is under way, and gives its notes.
---@field script? xperf.Script Once it has loaded.
---@field measured fun(): xperf.Measured? What it runs on, once that is open.
---@field package file? xperf.Sink
---@field package title? string That of the first call of `xperf.write` that had one.
---@field package held xperf.Table[]
local Output = {}
Output.__index = Output

---Opens the file of `--output`, if there is one, so that a bad path fails before the run.
---@return xperf.Sink
function Output:destination()
  if self.options.output then self.file = self.file or sink.file(self.options.output) end
  return self.file or sink.descriptor(1)
end

---@package
---@param tbl xperf.Table
---@param title? string
function Output:take(tbl, title)
  self.tables = self.tables + 1
  self.has_rows = self.has_rows or tbl.count > 0
  local format = formats.find(self.options.format)
  if format.for_people then
    local destination = self:destination()
    sink.flush_prints()
    destination:write(self.tables > 1 and format.pages and "\n" or "")
    local parts = { title = title, tables = { tbl }, measured = { self.measured() } }
    local document = present.write(parts, destination, self.options)
    destination:publish()
    present.notes(document.notes, self.options)
  else
    table.insert(self.held, tbl)
    self.title = self.title or title
  end
end

---Writes what is left, with the notes.
---@param notes xperf.Note[]
---@param failure? string Why the script failed. It joins the notes in a format that holds them, and the caller says it.
function Output:finish(notes, failure)
  outlet.redirect()
  local options = self.options
  if failure then
    options.strict = nil
    local holds_notes = formats.find(options.format).holds_notes
    notes[#notes + 1] = holds_notes and { kind = "failure", message = failure } or nil
  end
  local document = { title = self.title, tables = self.held, notes = notes, measured = { self.measured() } }
  if not self.title and self.script and formats.find(options.format).stacks then
    document.title = self.script.about -- a page needs a heading
  end
  sink.flush_prints()
  present.document(document, options, self:destination())
end

---Writes what a script had printed when it stopped short. Its own failure matters more than any in doing so.
---@param failure string
function Output:abort(failure)
  if not (self.conclude or self.held[1]) or failure == sink.failure then return end
  local concluded, notes = pcall(self.conclude or function() return {} end)
  pcall(self.finish, self, concluded and notes or {}, failure)
end

---@param self xperf.ScriptOutput
local function intercept_exit(self)
  local exit = os.exit
  local function exit_in_order(code)
    local status = code == false and 1 or tonumber(code) or 0
    if status ~= 0 then
      self:abort(("the script exited with status %d"):format(status))
      exit(status, true)
    end
    local written, problem = pcall(function() self:finish(self.conclude and self.conclude() or {}) end)
    if not written then io.stderr:write("xperf script: ", text.inert(tostring(problem)), "\n") end
    exit(written and 0 or 1, true)
  end
  rawset(os, "exit", exit_in_order)
end

---To be called before the script loads, since it may print or exit at once.
---@return xperf.ScriptOutput
function output.capture()
  local self = setmetatable({ options = { format = "text" }, held = {}, tables = 0, has_rows = false }, Output)
  function self.measured() end
  outlet.redirect(function(tbl, title) self:take(tbl, title) end)
  intercept_exit(self)
  return self
end

return output
