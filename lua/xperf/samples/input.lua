---The options that commands which read samples share, and opening a recording by them.
local fail = require("xperf.fail")
local session = require("xperf.core.session")
local system = require("xperf.core.system")

local input = {}

---@type xperf.Option
input.file_option = {
  name = "input", short = "i", value = "FILE", complete = "file",
  about = "The recording to read; - is standard input (default perf.data, or a pipe on standard input)",
}

---@type xperf.Option[]
input.symbol_options = {
  { name = "force", short = "f", about = "Also use perf maps that belong to other users" },
  { name = "symfs", value = "DIR", complete = "folder", about = "Look for binaries under this folder" },
  { name = "kallsyms", value = "FILE", complete = "file", about = "The recorded kernel's symbols" },
  { name = "vmlinux", short = "k", value = "FILE", complete = "file", about = "The recorded kernel's image" },
  { name = "demangle", default = true, about = "Demangle C++ and Rust names; on unless --no-demangle" },
  { name = "max-stack", value = "N", type = "count", about = "Use only the N innermost frames of each stack" },
}

---The filters of `report`. Commands give the short forms different letters, so they pass their own.
---@param letters table<string, string> By long name; an option with "" is left out.
---@return xperf.Option[]
function input.filter_options(letters)
  local options = {}
  for _, option in ipairs({
    { name = "comms", value = "NAME,...", list = true, about = "Only threads with these names" },
    { name = "dsos", value = "NAME,...", list = true, about = "Only these objects" },
    { name = "symbols", value = "NAME,...", list = true, about = "Only these symbols" },
    { name = "pid", value = "PID,...", list = true, type = "integer", about = "Only these processes" },
    { name = "tid", value = "TID,...", list = true, type = "integer", about = "Only these threads" },
    { name = "cpu", value = "CPUS", about = "Only these CPUs, such as 0,2-3" },
    { name = "time", value = "RANGE", about = "Only these times: START,STOP in seconds, 10%-30% or 10%/2" },
  }) do
    option.short = letters[option.name]
    if option.short ~= "" then options[#options + 1] = option end
  end
  return options
end

---@param name string
---@return integer # How many more brackets it opens than it closes.
local function open_brackets(name)
  name = name:gsub("operator[<>=-]+", ""):gsub("%->", "")
  return select(2, name:gsub("[(<]", "")) - select(2, name:gsub("[)>]", ""))
end

---A list is split at every comma, even those of `get<int, char>` or `get (int, char)`.
---@param words string[]
---@return string[]
local function rejoined(words)
  local whole, first = {}, 1
  while words[first] do
    local last, depth = first, open_brackets(words[first])
    while depth > 0 and words[last + 1] do last, depth = last + 1, depth + open_brackets(words[last + 1]) end
    if depth ~= 0 then last = first end
    whole[#whole + 1], first = table.concat(words, ", ", first, last), last + 1
  end
  return whole
end

---Names, with each `file://PATH` replaced by the lines of that file.
---@param words? string[]
---@return string[]?
function input.names(words)
  if not words then return nil end
  local names = {}
  for _, word in ipairs(rejoined(words)) do
    local path = word:match("^file://(.+)")
    local text = path and require("xperf.module.source").read(path) or word
    if path and not text:find("%S") then fail("%s is empty; put a name on each line", path) end
    for name in text:gmatch("%S[^\n]*") do names[#names + 1] = name:match("^.*%S") end
  end
  return names
end

---@param opened xperf.Session
---@return boolean # Whether it is from `stat record`.
function input.holds_counts(opened)
  local first = opened.events[1]
  return opened:feature(require("xperf.core.numbers").FEATURE.stat) ~= nil or not first.has.ip and not first.has.time
end

---@param path? string
---@return string|{fd: integer, name: string}
local function source_of(path)
  local stdin = { fd = 0, name = "standard input" }
  if path == "-" then return stdin end
  if path then return path end
  if (system.status("/proc/self/fd/0") or {}).pipe then return stdin end
  if not system.status("perf.data") then
    fail("there is no perf.data here; make one with 'xperf record COMMAND', or name a recording with -i")
  end
  return "perf.data"
end

---@param opened xperf.Session
---@param options table<string, any>
---@param skipped? {places: boolean?}
local function apply_filters(opened, options, skipped)
  local function sample_times()
    local first, last = opened:stated_times()
    if first and last then return first, last end
    local status = system.status(opened.name)
    if not status or status.pipe then fail("--time with shares needs a file; give seconds for a pipe") end
    local survey = session.open(opened.name)
    survey:survey()
    return survey:totals().first_time, survey:totals().last_time
  end
  for _, event in ipairs(opened.events) do
    if options.cpu and not event.has.cpu and not event.name:find("^dummy") then
      fail("%s does not say on which CPU %s was sampled; record with --sample-cpu or -a", opened.name, event.name)
    end
  end
  skipped = skipped or {}
  opened:filter({
    comms = input.names(options.comms), pids = options.pid, tids = options.tid,
    dsos = not skipped.places and input.names(options.dsos) or nil,
    symbols = not skipped.places and input.names(options.symbols) or nil,
    cpus = options.cpu and (require("xperf.event.cpus").parse(options.cpu)
      or fail("--cpu needs a list of CPUs below 65536, such as 0,2-3, not '%s'", options.cpu)),
    times = options.time and require("xperf.samples.time_ranges")(options.time, sample_times),
  })
end

---@param source? string|{fd: integer, name: string} A path, "-", a descriptor, or nothing for the default.
---@param options table<string, any> The command's, which may also have `live`.
---@param skipped? {places: boolean?} With `places`, the caller applies --dsos and --symbols itself.
---@return xperf.Session
function input.open(source, options, skipped)
  for _, name in ipairs({ "symfs", "kallsyms", "vmlinux" }) do
    if options[name] and not system.status(options[name]) then fail("--%s: there is no %s", name, options[name]) end
  end
  local opened = session.open(type(source) == "table" and source or source_of(source --[[@as string?]]), options)
  for _, event in ipairs(opened.events) do
    event.name = event.name or require("xperf.samples.event_name")(event.description)
  end
  apply_filters(opened, options, skipped)
  return opened
end

---To be called before several recordings are opened with these options.
---@param options table<string, any>
function input.expect_several(options)
  require("xperf.core.counter").raise_file_limit()
  options.shared_symbols = session.share_symbols(options)
end

return input
