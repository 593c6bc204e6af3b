---Compiles a metric's inputs: operands from outside the counters, such as the requests that a server has answered.
---`counting/inputs` reads them.
local lists = require("xperf.lists")
local suggest = require("xperf.suggest")

---One place where an input may be found. It has one of `file`, `output` and `read`.
---@class xperf.InputSource
---@field file? string A path, perhaps with placeholders.
---@field output? string A line of the command's, with `{n}` for the number.
---@field read? fun(scope: table): number?, string?
---@field field? string The words before the number, or a Prometheus series.
---@field lines? "first"|"last"|"sum" What to take where several lines have it.
---@field scale number

---@class xperf.Input
---@field name string
---@field identity string Equal for inputs that read the same thing, also in a recording.
---@field kind "counter"|"gauge"
---@field from_zero? boolean It starts at 0 in each run, whatever an earlier run has left.
---@field sources xperf.InputSource[] The first that has a number is used.
---@field placeholders table<string, true> Those in its paths.

local input = {}

local PLACEHOLDERS = { pid = true, tid = true, cpu = true, cgroup = true }

local SOURCE = { type = "record", fields = {
  file = { type = "string", about = "A file to read; its path may hold {pid}, {tid}, {cpu} and {cgroup}" },
  field = { type = "string", about = "The words before the number in the file, or a Prometheus series" },
  output = { type = "string", about = "Text that the command prints, with {n} for the number" },
  read = { type = "function", about = "Gives the number for a scope" },
  kind = { type = "string", choices = { "counter", "gauge" },
    about = "A counter, the default, stands for its growth; a gauge for its latest value" },
  lines = { type = "string", choices = { "first", "last", "sum" }, about = "What to take of several matching lines" },
  scale = { type = "number", about = "What to multiply the number by" },
  from_zero = { type = "boolean", about = "The counter starts at 0 in each run, whatever its file held before" },
} }

---@type xperf.Schema
input.schema = { type = "either", forms = { SOURCE, { type = "list", of = SOURCE } } }

---@param path string
---@param place xperf.Place
---@param found table<string, true>
local function add_placeholders(path, place, found)
  for name, argument in path:gmatch("{([^}:]*)(:?)[^}]*}") do
    if not PLACEHOLDERS[name] then place:fail("%s", suggest.unknown("placeholder", name, PLACEHOLDERS)) end
    if argument ~= "" and name ~= "cgroup" then place:fail("only {cgroup:CONTROLLER} takes a colon") end
    found[name] = true
  end
  if found.cpu and (found.pid or found.tid) then place:fail("an input is either a CPU's or a task's, not both") end
end

---@param written table
---@param place xperf.Place
local function check_source(written, place)
  local origins = {}
  for _, key in ipairs({ "file", "output", "read" }) do origins[#origins + 1] = written[key] and key or nil end
  if #origins ~= 1 then place:fail("an input needs exactly one of 'file', 'output' and, in Lua, 'read'") end
  if written.field and not written.file then place:at("field"):fail("'field' is for a 'file'") end
  if written.lines and written.read then place:at("lines"):fail("'lines' is for a 'file' or the 'output'") end
  for _, key in ipairs({ "file", "field", "output" }) do
    if written[key] and not written[key]:find("%S") then place:at(key):fail("'%s' is empty", key) end
  end
  if written.output and select(2, written.output:gsub("{n}", "")) > 1 then
    place:at("output"):fail("'output' can hold {n} only once")
  end
  if (written.scale or 1) <= 0 then place:at("scale"):fail("'scale' must be above 0") end
end

---@param name string
---@param written table One source, or a list of them.
---@param place xperf.Place
---@param metric_name string
---@return xperf.Input
function input.compile(name, written, place, metric_name)
  local self, words = { name = name, sources = {}, placeholders = {} }, {}
  for i, source in ipairs(written[1] and written or { written }) do
    local here = written[1] and place:at(i) or place
    check_source(source, here)
    if written[2] and not source.file then here:fail("only files can be alternatives") end
    if source.file then add_placeholders(source.file, here:at("file"), self.placeholders) end
    if self.kind and self.kind ~= (source.kind or self.kind) then here:fail("alternatives must be of one 'kind'") end
    self.kind, self.from_zero = self.kind or source.kind, self.from_zero or source.from_zero
    self.sources[i] = {
      file = source.file, output = source.output, read = source.read, field = source.field, lines = source.lines,
      scale = source.scale or 1,
    }
    local origin = source.file or source.output and "output " .. source.output or metric_name .. "." .. name
    lists.append(words, { origin, source.field or "", source.lines or "", source.scale or 1 })
  end
  self.kind = self.kind or "counter"
  if self.from_zero and self.kind == "gauge" then place:fail("'from_zero' is for a counter, not a gauge") end
  self.identity = ("%s %s"):format(self.from_zero and "from zero" or self.kind, table.concat(words, "|"))
  return self
end

return input
