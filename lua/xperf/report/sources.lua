---What a key can be computed `from`: the raw facts that the engine counts by, and what they stand for.
local exact = require("xperf.core.exact")
local fail = require("xperf.fail")

---@class xperf.Source
---@field facts fun(argument?: string): xperf.Fact[]
---@field read? fun(raw: xperf.Cells, row: integer, columns: integer[], session: xperf.Session, argument?: string): any
---  The raw value; by default the first fact as a number.
---@field identity? fun(session: xperf.Session, value: any): any Raw values with one identity share a subject.
---@field subject? fun(session: xperf.Session, identity: any, argument?: string): any By default the identity.
---@field glance? fun(session: xperf.Session, identity: any): any A stand-in for the subject, until the next call.
---@field by_event? boolean Its fact means something else in each event.
---@field view? "sym"|"dso" All that the identity depends on.
---@field per_frame? boolean Callers have one too, so it takes part in children totals.
---@field branch_end? "_from"|"_to" Where it looks in rows of branches.
---@field symbols? boolean
---@field source_lines? boolean
---@field by_address? string The source to use instead when unnamed code is listed address by address.
---@field rows? "branches"|"blocks"
---@field needs? {field: string, flag: string} A sample field, and the flag of `record` that adds it.

---@type table<string, xperf.Source>
local sources = {}

---@param ... string
---@return fun(): xperf.Fact[]
local function facts(...)
  local list = {}
  for i, name in ipairs({ ... }) do list[i] = { fact = name } end
  return function() return list end
end

local BRANCHES, ADDRESSES = { field = "branch_stack", flag = "-b" }, { field = "addr", flag = "-d" }

---Ways to look at a location.
---@type table<string, table>
local views = {
  sym = {
    symbols = true, view = "sym",
    identity = function(session, location) return session:symbol_id(location) end,
    subject = function(session, id) return session.symbols[id] end,
    glance = function(session, id) return session.glance_at(id) end,
  },
  dso = { view = "dso", identity = function(session, location) return session:dso_at(location) end },
  frame = {
    symbols = true,
    subject = function(session, location) return session.frames[location] end,
    glance = function(session, location) return session.glance_at_frame(location) end,
  },
  -- The symbol where there is one, else the frame.
  code = {
    symbols = true,
    identity = function(session, location)
      local id = session:symbol_id(location)
      return session.glance_at(id).known and id or -location
    end,
    subject = function(session, id) return id > 0 and session.symbols[id] or session.frames[-id] end,
    glance = function(session, id) return id > 0 and session.glance_at(id) or session.glance_at_frame(-id) end,
  },
  srcline = {
    source_lines = true,
    identity = function(session, location)
      local file, line = session:source_at(location, true)
      return file and file .. ":" .. line or "??:0"
    end,
  },
}

for suffix, place in pairs({
  [""] = { fact = "location", branch_end = "_to" },
  _from = { fact = "branch_from", rows = "branches", needs = BRANCHES, branch_end = "_from" },
  _to = { fact = "branch_to", rows = "branches", needs = BRANCHES, branch_end = "_to" },
  _daddr = { fact = "data_location", needs = ADDRESSES },
}) do
  for name, view in pairs(views) do
    sources[name .. suffix] = {
      facts = facts(place.fact), rows = place.rows, needs = place.needs, per_frame = suffix == "",
      view = view.view, identity = view.identity, subject = view.subject, glance = view.glance,
      symbols = view.symbols, source_lines = view.source_lines, branch_end = place.branch_end,
      by_address = name == "sym" and "code" .. suffix or nil,
    }
  end
end

---@param make fun(bits: any): any
---@return function
local function wide(make)
  return function(raw, row, columns) return make(raw:wide_key(row, columns[1])) end
end

---@param _ xperf.Session
---@param bits integer
---@return integer
local function signed32(_, bits)
  return bits >= 2 ^ 31 and bits - 2 ^ 32 or bits
end

---@param fact string
---@return xperf.Source
local function time_source(fact)
  local steps = require("xperf.maps").memo(function(length)
    local step = require("xperf.units").parse_duration(length)
    if not step or step < 1 then fail("a time slice is a duration such as 100ms, not '%s'", length) end
    return math.floor(step --[[@as number]])
  end)
  local function step_of(argument) return steps[argument or "100ms"] end
  return {
    facts = function(argument) return { { fact = fact, step = step_of(argument) } } end,
    subject = function(_, slices, argument) return slices * step_of(argument) end,
    needs = { field = "time", flag = "-T" },
  }
end

---@param fact string
---@param needs? table
---@return xperf.Source
local function address_source(fact, needs)
  return {
    facts = facts(fact), needs = needs, read = wide(exact.signed), glance = function(_, number) return number end,
    subject = function(_, number) return exact.address(exact.bits(number)) end,
  }
end

local WEIGHTS = { field = "weight", flag = "-W" }

sources.comm = { facts = facts("comm"), subject = function(session, id) return session.strings[id] end }
sources.thread = { facts = facts("thread"), subject = function(session, id) return session.threads[id] end }
sources.leader = { facts = facts("leader"), subject = sources.thread.subject }
sources.cpu = { facts = facts("cpu"), subject = signed32, needs = { field = "cpu", flag = "--sample-cpu" } }
sources.mode = { facts = facts("mode"), subject = function(_, mode)
  return ({ "kernel", "user", "hypervisor" })[mode] or "unknown"
end }
sources.time, sources.clock = time_source("time"), time_source("clock")
sources.recording = { facts = facts(), read = function() return 0 end, subject = function(session)
  return { file = session.name, host = session.host or "[unknown]", session = session }
end }
sources.cgroup = {
  facts = facts("cgroup"), needs = { field = "cgroup", flag = "--all-cgroups" },
  subject = function(session, id) return session:cgroup_path(id) or "[unknown]" end,
}
sources.weight1 = { facts = facts("weight1"), read = wide(exact.unsigned), needs = WEIGHTS }
sources.weight2 = { facts = facts("weight2"), needs = WEIGHTS }
sources.weight3 = { facts = facts("weight3"), needs = WEIGHTS }
sources.ip, sources.addr = address_source("ip"), address_source("address", ADDRESSES)
sources.phys_addr = address_source("physical_address", { field = "phys_addr", flag = "--phys-data" })
sources.data_src = { facts = facts("data_source"), needs = { field = "data_src", flag = "-d" } }
sources.branch_flags = { facts = facts("branch_flags"), rows = "branches", needs = BRANCHES }
sources.branch_cycles = { facts = facts("branch_cycles"), rows = "branches", needs = BRANCHES }

-- A stack is known by its own id and its leaf's. These number such pairs, for as long as a session's frames last.
local stack_pairs = setmetatable({}, { __mode = "k" })

sources.stack = {
  facts = facts("stack", "location"),
  symbols = true,
  read = function(raw, row, columns, session)
    local known = stack_pairs[session.frames] or require("xperf.core.hist").new(2)
    stack_pairs[session.frames] = known
    known.keys[0], known.keys[1] = raw:key(row, columns[1]), raw:key(row, columns[2])
    return known:find()
  end,
  subject = function(session, pair)
    local known = stack_pairs[session.frames]
    return session.new_stack(known:key(pair, 0), known:key(pair, 1))
  end,
}

-- Data with no name in a mapped file is known by its address in the process, which its location does not hold. Such a
-- frame has a negative identity, and that address as its `mapped_at`.
local mapped_data = setmetatable({}, { __mode = "k" })

sources.datum = {
  facts = facts("data_location", "address"), needs = ADDRESSES, symbols = true,
  read = function(raw, row, columns, session)
    local location, address = raw:key(row, columns[1]), raw:wide_key(row, columns[2])
    local frame = session.glance_at_frame(location)
    if frame.sym_offset or exact.bits(frame.offset) == address then return location end
    local known = mapped_data[session.frames] or { pairs = require("xperf.core.hist").new(2), frames = {} }
    mapped_data[session.frames], known.pairs.keys[0], known.pairs.keys[1] = known, location, address
    return -1 - known.pairs:find()
  end,
  subject = function(session, id)
    if id > 0 then return session.frames[id] end
    local known = mapped_data[session.frames]
    if not known.frames[-id] then
      known.frames[-id] = session.new_frame(known.pairs:key(-1 - id, 0))
      known.frames[-id].mapped_at = exact.signed(known.pairs:wide_key(-1 - id, 1))
    end
    return known.frames[-id]
  end,
  glance = function(session, id)
    local known = id < 0 and mapped_data[session.frames].pairs
    local frame = session.glance_at_frame(known and known:key(-1 - id, 0) or id)
    frame.mapped_at = known and exact.signed(known:wide_key(-1 - id, 1))
    return frame
  end,
}

sources.field = {
  by_event = true,
  facts = function(name)
    return { { fact = "field", field = name or fail("name the field, as in field=next_comm") } }
  end,
  read = function(raw, row, columns, session, name)
    local tracepoint = session.events[raw:key(row, 0) + 1].tracepoint
    local field = tracepoint and tracepoint.field[name]
    if not field then return "" end
    if field.kind == "string" then return session.strings[raw:key(row, columns[1])] end
    if field.kind ~= "number" then fail("the field %s is a list; a key from \"sample\" can read it", name) end
    local bits = raw:wide_key(row, columns[1])
    return field.description.is_signed and exact.signed(bits) or exact.unsigned(bits)
  end,
}

sources.trace = {
  facts = facts("payload"), by_event = true, needs = { field = "raw", flag = "-e and a tracepoint" },
  read = function(raw, row, columns, session)
    local tracepoint = session.events[raw:key(row, 0) + 1].tracepoint
    return tracepoint and tracepoint:text(session:payload(raw:key(row, columns[1]))) or ""
  end,
}

---@class xperf.Block
---@field last xperf.Frame The branch that ends it.
---@field first? xperf.Frame The lowest start seen.

local blocks = setmetatable({}, { __mode = "k" })

sources.block = {
  facts = facts("branch_from", "block_start"), rows = "blocks", needs = BRANCHES, symbols = true,
  read = function(raw, row, columns, session)
    local last, start = raw:key(row, columns[1]), raw:key(row, columns[2])
    blocks[session.frames] = blocks[session.frames] or setmetatable({}, { __mode = "v" })
    local block = blocks[session.frames][last] or { last = session.frames[last] }
    blocks[session.frames][last] = block
    if start ~= 0 and session:symbol_id(start) == session:symbol_id(last) then
      local first = session.frames[start]
      if first.offset < (block.first or block.last).offset then block.first = first end
    end
    return block
  end,
}

-- The profile computes these as it reads, and the fact is the number of the result.
sources.sample = { facts = facts() }

return sources
