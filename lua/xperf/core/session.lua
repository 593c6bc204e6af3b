---One pass over a recording.
local bit = require("bit")
local engine = require("xperf.core.reading")
local exact = require("xperf.core.exact")
local fail = require("xperf.fail")
local ffi = require("ffi")
local maps = require("xperf.maps")
local numbers = require("xperf.core.numbers")
local values = require("xperf.core.values")
local C = engine.C

local session = {}

---@class xperf.RecordedEvent
---@field name string Where the file has none, `samples.input` makes one up.
---@field index integer From 0, as samples have it.
---@field has table<string, boolean> The fields of its samples, by the names in `numbers.SAMPLE`, and `call_stack`.
---@field leader xperf.RecordedEvent Itself unless it is in another's group.
---@field group_name? string
---@field tracepoint? xperf.Tracepoint
---@field description any The `xp_recorded_event`.

---@class xperf.SessionOptions
---@field symfs? string
---@field kallsyms? string
---@field vmlinux? string
---@field force? boolean
---@field live? boolean
---@field offline? boolean
---@field demangle? boolean True unless false.
---@field max_stack? integer
---@field shared_symbols? any

---@class xperf.Session: xperf.Values
---@field name string The path, or what else it reads.
---@field handle any The `xp_session *`.
---@field recording any The `const xp_recording *`.
---@field events xperf.RecordedEvent[]
---@field live? boolean
---@field host? string
---@field arch? string
---@field tracepoints? xperf.Tracepoints
---@field tracepoint_problem? string Why the formats could not be read.
---@field package unread? any
---@field package shared_symbols? any Lives as long as the session.
---@field package kept table What the engine points into.
local Session = {}
Session.__index = Session

---An event's `has`, by its `sample_type`, plus a half if its branches are call stacks. Events share these.
local FIELDS = maps.memo(function(kind)
  local has = {}
  for name, mask in pairs(numbers.SAMPLE) do has[name] = bit.band(math.floor(kind), mask) ~= 0 end
  has.weight, has.call_stack = has.weight or has.weight_struct, has.branch_stack and kind % 1 > 0
  return has
end)

---@param self xperf.Session
---@param index integer
---@return xperf.RecordedEvent
local function describe_event(self, index)
  local description = self.recording.events + index
  local sample_type = tonumber(bit.band(description.sample_type, 0xfffffff))
  local of_calls = bit.band(description.branch_sample_type, numbers.BRANCH.call_stack) ~= 0
  local event = { index = index, description = description, has = FIELDS[sample_type + (of_calls and 0.5 or 0)] }
  event.leader = self.events[description.leader + 1] or event
  event.group_name = engine.string(description.group_name)
  if self.tracepoints and description.type == numbers.EVENT.tracepoint then
    event.tracepoint = self.tracepoints:find(tonumber(description.config) --[[@as integer]])
  end
  event.name = engine.string(description.name) or event.tracepoint and event.tracepoint.name
  return event
end

---Has the engine count the values that probes could not fetch.
---@param self xperf.Session
local function count_unread(self)
  for _, event in ipairs(self.events) do
    local field = event.tracepoint and event.tracepoint.is_fetched and event.tracepoint.field.__unread
    if field then
      self.unread = self.unread or engine.new("xp_unread_counts[?]", #self.events)
      self.unread[event.index].at = field.description.offset
    end
  end
  if self.unread then C.xp_session_count_unread(self.handle, self.unread) end
end

---@param symbols any An `xp_symbol_options`.
---@param options xperf.SessionOptions
---@return any symbols
local function set_symbol_options(symbols, options)
  symbols.symfs, symbols.kallsyms, symbols.vmlinux = options.symfs, options.kallsyms, options.vmlinux
  symbols.force, symbols.live, symbols.offline = options.force or false, options.live or false, options.offline or false
  symbols.keep_mangled, symbols.shared = options.demangle == false, options.shared_symbols
  return symbols
end

---@param options xperf.SessionOptions
---@return any shared_symbols With which the sessions that have these options read each binary only once.
function session.share_symbols(options)
  return ffi.gc(C.xp_symbols_new(set_symbol_options(engine.new("xp_symbol_options"), options)), C.xp_symbols_free)
end

---@param source string|{fd: integer, name: string} A path, or an open descriptor that stays the caller's.
---@param options? xperf.SessionOptions
---@return xperf.Session
function session.open(source, options)
  options = options or {}
  local name = type(source) == "table" and source.name or source
  local settings, opened = engine.new("xp_session_options"), engine.new("xp_session *[1]")
  set_symbol_options(settings.symbols, options)
  settings.max_stack = options.max_stack and math.max(options.max_stack, 1) or 0 -- a stack always has its leaf
  engine.check(C.xp_session_open(name, type(source) == "table" and source.fd or -1, settings, opened))
  local handle = ffi.gc(opened[0], C.xp_session_close)
  local self = setmetatable(values.of(handle), Session) --[[@as xperf.Session]]
  self.name, self.handle, self.events = name --[[@as string]], handle, {}
  self.recording = C.xp_session_recording(handle)
  self.live, self.shared_symbols = options.live, options.shared_symbols
  self.host, self.arch = engine.string(self.recording.hostname), engine.string(self.recording.arch)
  local formats = self.recording.features[numbers.FEATURE.tracing_data]
  if formats.size > 0 then
    local ok, parsed = pcall(require("xperf.core.tracepoints").parse, formats.bytes, formats.size)
    if ok then self.tracepoints = parsed else self.tracepoint_problem = tostring(parsed) end
  end
  for index = 0, tonumber(self.recording.event_count) - 1 do self.events[index + 1] = describe_event(self, index) end
  count_unread(self)
  return self
end

---@param wanted fun(event: xperf.RecordedEvent): any
---@return boolean
function Session:any_event(wanted)
  for _, event in ipairs(self.events) do
    if wanted(event) then return true end
  end
  return false
end

---@return table<string, boolean> names Of the fields of all its tracepoints.
function Session:field_names()
  local names = {}
  for _, event in ipairs(self.events) do
    for name in pairs(event.tracepoint and event.tracepoint.field or {}) do names[name] = true end
  end
  return names
end

---@param id integer perf's number for it.
---@return string? section In the file's byte order; see `recording.swapped`.
function Session:feature(id)
  local section = self.recording.features[id]
  return section.bytes ~= nil and ffi.string(section.bytes, section.size) or nil
end

---The times of the first and last sample, in nanoseconds, if the header has them.
---@return number?, number?
function Session:stated_times()
  local section = self.recording.features[numbers.FEATURE.sample_time]
  if section.size < 16 then return end
  local words = ffi.cast("const uint64_t *", section.bytes)
  local first, last = words[0], words[1]
  if self.recording.swapped then first, last = bit.bswap(first), bit.bswap(last) end
  if last ~= 0 then return tonumber(first), tonumber(last) end
end

---@class xperf.Filter
---@field comms? string[]
---@field dsos? string[]
---@field symbols? string[]
---@field pids? integer[]
---@field tids? integer[]
---@field cpus? integer[]
---@field times? {seconds: number, nanoseconds: number}[] Each range's first and last moment.

---@param wanted xperf.Filter
function Session:filter(wanted)
  local filter, kept = engine.new("xp_filter"), { wanted }
  for _, name in ipairs({ "comms", "dsos", "symbols" }) do
    local list = wanted[name]
    kept[name] = list and engine.new("const char *[?]", #list + 1)
    for i, text in ipairs(list or {}) do kept[name][i - 1] = text end
    filter[name] = kept[name]
  end
  for _, name in ipairs({ "pid", "tid", "cpu" }) do
    local list = wanted[name .. "s"] or {}
    kept[name] = engine.new("int32_t[?]", #list, list)
    filter[name .. "s"], filter[name .. "_count"] = kept[name], #list
  end
  local times = wanted.times or {}
  kept.times = engine.new("uint64_t[?]", #times)
  for i, time in ipairs(times) do
    kept.times[i - 1] = engine.new("uint64_t", time.seconds) * 1000000000 + time.nanoseconds
  end
  filter.times, filter.time_count, self.kept = kept.times, #times / 2, kept
  C.xp_session_filter(self.handle, filter)
end

---Reads the kernel's symbols in the background from the start, for callers that will show symbols.
function Session:expect_symbols()
  C.xp_session_expect_symbols(self.handle)
end

---Finds the symbol, and with `source` the line and inlined calls, of every location so far, on all cores.
---@param source? boolean
function Session:symbolise(source)
  C.xp_session_symbolise(self.handle, source and C.XP_NAMES_AND_INLINES or C.XP_NAMES)
end

---Finds only the innermost line of every location so far, on all cores.
function Session:find_lines()
  C.xp_session_symbolise(self.handle, C.XP_LINES)
end

---@return integer count Locations are numbered from 1.
function Session:location_count()
  return C.xp_session_location_count(self.handle)
end

---@param location integer
---@return integer id An index into `symbols`.
function Session:symbol_id(location)
  return C.xp_session_function_of(self.handle, location)
end

---A symbol's label, without making the symbol.
---@param id integer
---@return any # A string, or a `const char *` that lasts as long as the session.
function Session:symbol_label(id)
  local name = C.xp_session_function_name(self.handle, id)
  if name == nil then return "[unknown]" end
  return C.xp_session_function(self.handle, id).inlined_name == nil and name or ffi.string(name) .. " (inlined)"
end

---@param id integer
---@return string # The same as a Lua string.
function Session:symbol_text(id)
  local label = self:symbol_label(id)
  return type(label) == "string" and label or ffi.string(label)
end

---@param id integer
---@return number|xperf.Exact|false # A symbol's `start`, without making the symbol.
function Session:symbol_start(id)
  local symbol = C.xp_session_function(self.handle, id).symbol
  return symbol ~= nil and exact.unsigned(symbol.start)
end

---@param location integer
---@return xperf.Dso
function Session:dso_at(location)
  return self.dso_of(C.xp_session_location(self.handle, location).dso)
end

---The position in the location's own function, or with `innermost` in the deepest call inlined there.
---@param location integer
---@param innermost? boolean
---@return string? file
---@return integer line
function Session:source_at(location, innermost)
  local own = C.xp_session_location(self.handle, location)
  if innermost and own.innermost == 0 and own.file ~= nil then return ffi.string(own.file), own.line end
  local deepest = C.xp_session_expand_inlines(self.handle, location)
  local found = C.xp_session_location(self.handle, innermost and deepest or location)
  return engine.string(found.file), found.line
end

---Makes all addresses outside every mapping one place, for callers that would not tell them apart.
function Session:merge_unmapped()
  C.xp_session_merge_unmapped(self.handle)
end

---Makes all the code of each object one place, for callers that will look no closer.
function Session:merge_objects()
  C.xp_session_merge_objects(self.handle)
end

local payload = require("string.buffer").new()
local COMMON_FIELDS = ("\0"):rep(tonumber(C.XP_COMMON_PAYLOAD) --[[@as integer]])

---@param id integer What the collector counts as a "payload".
---@return any raw With zeros for the fields that every tracepoint has. It lasts until the next call.
---@return integer size
function Session:payload(id)
  payload:reset():put(COMMON_FIELDS)
  payload:putcdata(C.xp_session_string(self.handle, id), tonumber(C.xp_session_string_size(self.handle, id)) or 0)
  return payload:ref()
end

---@param id number
---@return string?
function Session:cgroup_path(id)
  return engine.string(C.xp_session_cgroup(self.handle, id))
end

---@class xperf.SessionTotals
---@field records table<integer, number> Counts by record type.
---@field samples number
---@field lost number
---@field guest_samples number
---@field unreadable_records number
---@field trace_bytes number
---@field stacks number
---@field user_stacks number Those that reach user code.
---@field stack_faults xperf.StackFaults
---@field first_time number
---@field last_time number
---@field start_time number
---@field damage? string
---@field unfinished boolean
---@field ordered_in_parts boolean

-- In the order of `xp_stack_fault`.
local STACK_FAULTS = {
  "short_dump", "not_unwound", "too_deep", "no_frame_pointers",
  "no_caller", "too_large", "not_copied", "over_max_stack",
}

---What has been read so far.
---@return xperf.SessionTotals
function Session:totals()
  local counted = C.xp_session_totals_so_far(self.handle)
  if counted.refusal ~= nil then fail("%s: %s", self.name, engine.string(counted.refusal)) end
  ---@type table<string, any>
  local totals = { records = {}, damage = engine.string(counted.damage), unfinished = counted.unfinished }
  totals.ordered_in_parts = counted.ordered_in_parts
  for name in ("lost guest_samples unreadable_records trace_bytes stacks user_stacks first_time last_time start_time")
    :gmatch("%S+") do
    totals[name] = tonumber(counted[name])
  end
  totals.stack_faults = {}
  for fault, name in ipairs(STACK_FAULTS) do
    totals.stack_faults[name] = tonumber(counted.stack_faults[fault])
  end
  for kind = 0, C.XP_RECORD_TYPES - 1 do totals.records[kind] = tonumber(counted.records[kind]) end
  totals.samples = totals.records[numbers.RECORD.sample]
  return totals
end

---What a probe could not fetch, in the samples that have been read so far.
---@param event xperf.RecordedEvent
---@return {unread: number, cut: number, jumps: number, dropped: number?}?
function Session:unread_of(event)
  local counts = self.unread and self.unread[event.index]
  return counts and { unread = tonumber(counts.unread), cut = tonumber(counts.cut), jumps = tonumber(counts.jumps) }
end

---@return number
function Session:bytes_read()
  return tonumber(C.xp_session_totals_so_far(self.handle).bytes_read) --[[@as number]]
end

---Starts on new values, after a collector has changed the engine's ids.
function Session:renew_values()
  self.expire()
  maps.merge(self, values.of(self.handle))
end

---Frees the engine's part now. Its values keep only the fields that have been read.
function Session:close()
  self.expire()
  C.xp_session_close(ffi.gc(self.handle, nil))
  self.handle, self.recording = nil, nil
end

---Reads an unread session only for its totals.
---@return number[] samples For each event.
function Session:survey()
  local counted, samples = engine.new("uint64_t[?]", #self.events), {}
  C.xp_session_survey(self.handle, counted)
  for i = 1, #self.events do samples[i] = tonumber(counted[i - 1]) end
  return samples
end

return session
