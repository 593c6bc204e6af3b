---What a key can be computed `from`. The engine counts samples by raw facts, such as the id of a location. A source
---says which facts a key needs, and turns each distinct value of them into a subject, such as a symbol.
local events = require("xperf.query.events")
local exact = require("xperf.core.exact")
local fail = require("xperf.fail")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local types = require("xperf.samples.types")

---A subject is reached in two steps, from a raw row to an id and from the id to the subject, so that what is known
---about an id can be kept.
---@class xperf.Source
---@field facts xperf.Fact[]|fun(argument?: string): xperf.Fact[]
---@field read? fun(from: xperf.QueryRecording, raw: xperf.Cells, row: integer, at: integer[], argument?: string): any
---  The id, given where the facts are in the row. By default it is the first fact.
---@field id_at? fun(session: xperf.Session, location: integer): any For a source of code, instead of `read`.
---@field subject? fun(recording: xperf.QueryRecording, id: any, argument?: string): any By default the id itself.
---@field copy? fun(recording: xperf.QueryRecording, id: any): any An equal subject that the session does not keep.
---@field label? fun(recording: xperf.QueryRecording, id: any): any The subject's label, if making it would cost more.
---@field identity? fun(recording: xperf.QueryRecording, id: any, known: xperf.KnownNames): any Likewise, its identity.
---@field of_sample? fun(sample: xperf.Sample, argument?: string): any The subject, for those who read samples in turn.
---@field type? xperf.ValueType Of the subjects. By default each subject's own.
---@field depends_on? "sym"|"dso" All that matters of the location.
---@field of_callers? boolean Callers have one too, so it takes part in children totals.
---@field not_of_callers? string For a source of code that callers lack: what to use instead.
---@field looks_closely? boolean It may tell the instructions of one function apart.
---@field by_event? boolean Its facts mean something else in each event.
---@field per_sample? boolean Its key's function runs for each sample, and the fact is the number of the result.
---@field changes? boolean What an id stands for may change while a live source goes on.
---@field chronological? boolean Its rows are listed in turn, unless the layout orders them.
---@field named_by_argument? boolean Its column takes its name from the key's argument.
---@field branch_end? "_from"|"_to" Where it looks in rows of branches.
---@field filter? string The option that keeps subjects by their names.
---@field symbols? boolean It needs the names of functions.
---@field source_lines? boolean
---@field in_perf? xperf.Source What stands for it where rows are to be perf's.
---@field rows? "branches"|"blocks" What has to be counted for it.
---@field needs? {field: string, flag: string} A sample field, and the flag of `record` that adds it.

---@type table<string, xperf.Source>
local sources = {}

---@param ... string
---@return xperf.Fact[]
local function facts(...)
  local list = {}
  for i, name in ipairs({ ... }) do list[i] = { fact = name } end
  return list
end

local BRANCHES = { field = "branch_stack", flag = "-b" }
local ADDRESSES = { field = "addr", flag = "-d" }
local ACCESSES = { field = "data_src", flag = "-d" }
local WEIGHTS = { field = "weight", flag = "-W" }

-- Code -----------------------------------------------------------------------------------------------------------

local function frame_of(recording, location) return recording.session.frames[location] end
local function copy_of_frame(recording, location) return recording.session.copy_frame(location) end

---Ways to look at a location.
local VIEWS = {
  sym = {
    type = types.symbol, symbols = true, depends_on = "sym",
    id_at = function(session, location) return session:symbol_id(location) end,
    subject = function(recording, id) return recording.session.symbols[id] end,
    copy = function(recording, id) return recording.session.copy_symbol(id) end,
    label = function(recording, id) return recording.session:symbol_label(id) end,
    identity = function(recording, id, known) return known:of_symbol(recording.session.handle, id) end,
  },
  dso = {
    type = types.object, depends_on = "dso",
    id_at = function(session, location) return session:dso_at(location) end,
  },
  frame = {
    type = types.frame, symbols = true, looks_closely = true,
    id_at = function(_, location) return location end,
    subject = frame_of, copy = copy_of_frame,
  },
  srcline = {
    type = types.path, source_lines = true, looks_closely = true,
    id_at = function(session, location)
      local file, line = session:source_at(location, true)
      return file and file .. ":" .. line or "??:0"
    end,
  },
  srcfile = {
    type = types.path, source_lines = true, looks_closely = true,
    id_at = function(session, location) return session:source_at(location, true) or "??" end,
  },
}

---The symbol where there is one, and else the frame, whose id is then minus its location.
local SYMBOL_OR_ADDRESS = {
  type = types.symbol_or_address, symbols = true, looks_closely = true,
  id_at = function(session, location)
    local id = session:symbol_id(location)
    return session.copy_symbol(id).known and id or -location
  end,
  subject = function(recording, id) return id > 0 and recording.session.symbols[id] or frame_of(recording, -id) end,
  copy = function(recording, id)
    return id > 0 and recording.session.copy_symbol(id) or copy_of_frame(recording, -id)
  end,
}

for suffix, place in pairs({
  [""] = { facts = facts("location"), of_callers = true, branch_end = "_to" },
  _from = { facts = facts("branch_from"), rows = "branches", needs = BRANCHES, branch_end = "_from" },
  _to = { facts = facts("branch_to"), rows = "branches", needs = BRANCHES, branch_end = "_to" },
  _daddr = { facts = facts("data_location"), needs = ADDRESSES },
}) do
  for name, view in pairs(VIEWS) do sources[name .. suffix] = maps.merge(maps.copy(view), place) end
  sources["sym" .. suffix].in_perf = maps.merge(maps.copy(SYMBOL_OR_ADDRESS), place)
end
sources.sym.filter, sources.sym.in_perf.filter, sources.dso.filter = "symbols", "symbols", "dsos"

sources.stack = {
  facts = facts("stack", "location"), symbols = true, looks_closely = true,
  read = function(recording, raw, row, at) return recording:pair_id(raw:key(row, at[1]), raw:key(row, at[2])) end,
  subject = function(recording, id)
    local stack, leaf = recording:pair(id)
    return recording.session.new_stack(stack, tonumber(leaf))
  end,
}

---@param recording xperf.QueryRecording
---@param id integer
---@return xperf.Frame
local function mapped_data(recording, id)
  local location, address = recording:pair(id)
  local frame = recording.session.copy_frame(location)
  frame.mapped_at = exact.signed(address)
  return frame
end

-- Data with no name in a mapped file is known by its address in the process, which its location does not hold. Such a
-- frame has a negative id, and that address as its `mapped_at`.
sources.variable = {
  facts = facts("data_location", "address"), type = types.frame, needs = ADDRESSES, symbols = true,
  read = function(recording, raw, row, at)
    local location, address = raw:key(row, at[1]), raw:wide_key(row, at[2])
    local frame = recording.session.copy_frame(location)
    if frame.sym_offset or exact.bits(frame.offset) == address then return location end
    return -recording:pair_id(location, address)
  end,
  subject = function(recording, id) return id > 0 and frame_of(recording, id) or mapped_data(recording, -id) end,
  copy = function(recording, id) return id > 0 and copy_of_frame(recording, id) or mapped_data(recording, -id) end,
}

-- Branches -------------------------------------------------------------------------------------------------------

sources.branch = {
  facts = facts("branch_flags"), rows = "branches", needs = BRANCHES,
  subject = function(_, bits)
    local has_flag, branch = require("xperf.core.branch_flags"), {}
    for _, name in ipairs(lists.words("mispredicted predicted in_transaction aborted")) do
      branch[name] = has_flag(bits, name)
    end
    return types.record("branch", branch)
  end,
}
sources.branch_cycles = { facts = facts("branch_cycles"), rows = "branches", needs = BRANCHES }

---@class xperf.Block
---@field last xperf.Frame The branch that ends it.
---@field first? xperf.Frame The lowest start seen.

sources.block = {
  facts = facts("branch_from", "block_start"), type = types.block, rows = "blocks", needs = BRANCHES, symbols = true,
  read = function(recording, raw, row, at)
    local session, last, start = recording.session, raw:key(row, at[1]), raw:key(row, at[2])
    local block = recording.blocks[last] or { last = session.frames[last] }
    recording.blocks[last] = block
    if start ~= 0 and session:symbol_id(start) == session:symbol_id(last) then
      local first = session.frames[start]
      if first.offset < (block.first or block.last).offset then block.first = first end
    end
    return block
  end,
}

-- Tasks, places and times ----------------------------------------------------------------------------------------

local function thread_of(recording, id) return recording.session.threads[id] end

sources.thread = { facts = facts("thread"), subject = thread_of, changes = true }
sources.leader = { facts = facts("leader"), subject = thread_of, changes = true }
sources.comm = {
  facts = facts("comm"), type = types.command, filter = "comms",
  subject = function(recording, id) return recording.session.strings[id] end,
}
sources.cgroup = {
  facts = facts("cgroup"), needs = { field = "cgroup", flag = "--all-cgroups" },
  subject = function(recording, id) return recording.session:cgroup_path(id) or "[unknown]" end,
}
sources.cpu = {
  facts = facts("cpu"), needs = { field = "cpu", flag = "--sample-cpu" },
  subject = function(_, bits) return bits >= 2 ^ 31 and bits - 2 ^ 32 or bits end,
}

local MODES = { "kernel", "user", "hypervisor" }
sources.mode = { facts = facts("mode"), subject = function(_, mode) return MODES[mode] or "unknown" end }

sources.recording = {
  facts = facts(),
  read = function() return 0 end,
  subject = function(recording)
    local fields = { file = recording.name, host = recording.host, number = recording.number }
    return types.record("recording", fields, "file")
  end,
}
sources.event = {
  facts = facts(), by_event = true,
  read = function(_, raw, row) return raw:key(row, 0) end,
  subject = function(recording, index)
    local event = recording.events[index + 1]
    return types.record("event", { name = event.whole_name, core_type = event.core_type or false }, "name")
  end,
}

local slice_lengths = maps.memo(function(written)
  local length = require("xperf.units").parse_duration(written)
  if not length or length < 1 then fail("a time slice is a duration such as 100ms, not '%s'", written) end
  return math.floor(length --[[@as number]])
end)

---@param fact string
---@param unit number In nanoseconds.
---@return xperf.Source
local function time_source(fact, unit)
  return {
    facts = function(length) return { { fact = fact, step = slice_lengths[length or "100ms"] } } end,
    subject = function(_, slices, length) return slices * slice_lengths[length or "100ms"] / unit end,
    needs = { field = "time", flag = "-T" }, chronological = true, changes = true,
  }
end

sources.time, sources.clock = time_source("time", 1), time_source("clock", 1e9)

-- Memory ---------------------------------------------------------------------------------------------------------

---@param fact string
---@param needs? table
---@return xperf.Source
local function address_source(fact, needs)
  return {
    facts = facts(fact), needs = needs,
    read = function(_, raw, row, at) return exact.signed(raw:wide_key(row, at[1])) end,
    subject = function(_, number) return exact.address(exact.bits(number)) end,
    label = function(_, number) return ("0x%x"):format(exact.bits(number)) end,
  }
end

sources.ip = address_source("ip")
sources.ip.not_of_callers = "symoff" -- a stack holds its callers' places in their objects, and not their addresses
sources.addr = address_source("address", ADDRESSES)
sources.phys_addr = address_source("physical_address", { field = "phys_addr", flag = "--phys-data" })

sources.weight1 = {
  facts = facts("weight1"), needs = WEIGHTS,
  read = function(_, raw, row, at) return exact.unsigned(raw:wide_key(row, at[1])) end,
}
sources.weight2 = { facts = facts("weight2"), needs = WEIGHTS }
sources.weight3 = { facts = facts("weight3"), needs = WEIGHTS }
sources.data_src = { facts = facts("data_source"), needs = ACCESSES }

local ACCESS_PARTS = { level = "LVL", operation = "OP", snoop = "SNP", tlb = "TLB", locked = "LCK", blocked = "BLK" }

sources.access = {
  facts = facts("data_source"), needs = ACCESSES,
  subject = function(_, bits)
    local words = {}
    for name, part in pairs(ACCESS_PARTS) do words[name] = require("xperf.core.text").of_data_source(bits, part) end
    return types.record("access", words, "level")
  end,
}

-- Tracepoints and whole samples ----------------------------------------------------------------------------------

---@param recording xperf.QueryRecording
---@param raw xperf.Cells
---@param row integer
---@return xperf.Tracepoint?
local function tracepoint_of(recording, raw, row)
  return recording.session.events[raw:key(row, 0) + 1].tracepoint
end

local UNREAD_VALUE = 0x8badf00d5eed0001ULL -- see facts.h

sources.field = {
  by_event = true, named_by_argument = true,
  facts = function(name)
    return { { fact = "field", field = name or fail("name the field, as in field=next_comm") } }
  end,
  read = function(recording, raw, row, at, name)
    local tracepoint = tracepoint_of(recording, raw, row)
    local field = tracepoint and tracepoint.field[name]
    if not field then return "" end
    if raw:wide_key(row, at[1]) == UNREAD_VALUE then return "[unreadable]" end
    if field.kind == "string" or field.kind == "strings" then return recording.session.strings[raw:key(row, at[1])] end
    if field.kind ~= "number" then fail("the field %s is a list; a key from \"sample\" can read it", name) end
    local bits = raw:wide_key(row, at[1])
    return field.description.is_signed and exact.signed(bits) or exact.unsigned(bits)
  end,
}

sources.trace = {
  facts = facts("payload"), by_event = true, needs = { field = "raw", flag = "-e and a tracepoint" },
  read = function(recording, raw, row, at)
    local tracepoint = tracepoint_of(recording, raw, row)
    return tracepoint and tracepoint:text(recording.session:payload(raw:key(row, at[1]))) or ""
  end,
}

sources.sample = { facts = facts(), per_sample = true, looks_closely = true }

-- The same subjects, from one sample -----------------------------------------------------------------------------

for name, field in pairs({
  sym = "sym", dso = "dso", frame = "frame", stack = "stack", sym_daddr = "addr_sym", dso_daddr = "addr_dso",
  thread = "thread", comm = "comm", cpu = "cpu", ip = "ip", addr = "addr",
  weight1 = "weight1", weight2 = "weight2", weight3 = "weight3",
}) do
  sources[name].of_sample = function(sample) return sample[field] end
end

function sources.sample.of_sample(sample) return sample end
function sources.cgroup.of_sample(sample) return sample.cgroup or "[unknown]" end
function sources.mode.of_sample(sample) return sample.in_kernel and "kernel" or "user" end
function sources.srcfile.of_sample(sample) return sample.frame.file or "??" end

local event_subjects = maps.memo(function(name)
  local core_type, whole_name = events.split_core_type(name)
  return types.record("event", { name = whole_name or name, core_type = core_type or false }, "name")
end)

function sources.event.of_sample(sample) return event_subjects[sample.event.name] end

function sources.srcline.of_sample(sample)
  local frame = sample.frame
  return frame.file and frame.file .. ":" .. frame.line or "??:0"
end

function sources.time.of_sample(sample, length)
  return sample.time - sample.time % slice_lengths[length or "100ms"]
end

function sources.field.of_sample(sample, name)
  local is_known, value = pcall(function() return sample.fields[name] end)
  if not is_known then return "" end -- it is another event's field
  return value == nil and "[unreadable]" or value
end

return sources
