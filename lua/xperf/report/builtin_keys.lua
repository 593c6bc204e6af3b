---The keys that perf has built in, under perf's names and titles.
local names = require("xperf.report.names")

---Each is an `xperf.Key` but for its name.
---@type table<string, table>
local keys = {}

---@param subject {name: string}
---@return string
local function name_of(subject)
  return subject.name
end

---@param frame xperf.Frame
---@return string
local function symbol_and_offset(frame)
  if not frame.sym_offset then return names.padded_address(frame.mapped_at or frame.offset) end
  return ("%s+0x%x"):format(frame.sym.name, frame.sym_offset)
end

---@param frame xperf.Frame
---@param kin_of fun(symbol: xperf.Symbol): string
---@return string
local function instruction_kin(frame, kin_of)
  return kin_of(frame.sym) .. "+" .. tostring(frame.sym_offset or frame.offset)
end

---@param path string
---@return string
local function base_name(path)
  return path:match("[^/]*$")
end

local function place_keys(suffix, qualifier, about)
  keys["sym" .. suffix] = {
    from = "sym" .. suffix, title = qualifier .. "Symbol", about = "The function " .. about,
    label = names.of_code, relabel = names.tell_symbols_apart, mark = names.mode_mark, shorten = names.shorten,
    across_recordings = function(code, kin_of) return kin_of(code) end, tiebreak = names.whereabouts,
    perf_repeats = true,
  }
  keys["symbol" .. suffix] = keys["sym" .. suffix]
  keys["dso" .. suffix] = {
    from = "dso" .. suffix, title = qualifier .. "Shared Object", about = "The program or library " .. about,
    value = name_of,
  }
  keys["srcline" .. suffix] = {
    from = "srcline" .. suffix, title = qualifier .. "Source:Line", about = "The source line " .. about,
    label = base_name, relabel = names.shorten_paths,
  }
  keys[suffix == "" and "symoff" or "addr" .. suffix] = {
    from = "frame" .. suffix, title = qualifier .. "Address", about = "The instruction " .. about,
    label = symbol_and_offset, mark = names.mode_mark, shorten = names.shorten,
    across_recordings = instruction_kin, tiebreak = names.whereabouts,
  }
end

place_keys("", "", "that was sampled")
place_keys("_from", "Source ", "that a branch left")
place_keys("_to", "Target ", "that a branch reached")

keys.srcfile = {
  from = "srcline", title = "Source File", about = "The source file that was sampled",
  value = function(srcline) return srcline:match("^(.*):") end, label = base_name, relabel = names.shorten_paths,
  perf_text = function(label) return label == "??" and "" or label end,
}
keys.comm = { from = "comm", title = "Command", about = "The thread's name when it was sampled" }
keys.pid = { from = "thread", title = "Pid:Command", about = "The thread's id and name, as in perf", value = tostring }
keys.tid = {
  from = "thread", title = "Tid", about = "The thread's id", format = "id",
  value = function(thread) return thread.tid end,
}
keys.tgid = {
  from = "thread", title = "Tgid", about = "The process's id", format = "id",
  value = function(thread) return thread.pid end,
  in_perf = { from = "leader", title = "Tgid:Command", value = tostring },
}
keys.cpu = {
  from = "cpu", title = "CPU", about = "The CPU", format = "id", optional = true,
  perf_text = function(cpu) return ("%03d"):format(cpu) end,
}
keys.mode = { from = "mode", title = "Mode", about = "kernel or user" }
keys.time = {
  from = "clock", title = "Time", about = "A slice of the recording's clock, in seconds; time=10ms sets its length",
  format = "number", digits = 6, value = function(nanoseconds) return nanoseconds / 1e9 end,
}
keys.trace = { from = "trace", title = "Trace output", about = "A tracepoint's text" }
keys.cgroup = { from = "cgroup", title = "Cgroup", about = "The cgroup's path" }
keys.host = { from = "recording", title = "Host", about = "The machine", value = function(r) return r.host end }
keys.file = { from = "recording", title = "File", about = "The recording", value = function(r) return r.file end }

for name, weight in pairs({
  weight = { "weight1", "Weight" }, ins_lat = { "weight2", "INSTR Latency" },
  retire_lat = { "weight3", "Retire Latency" }, p_stage_cyc = { "weight3", "Pipeline Stage Cycle" },
}) do
  local from, title = weight[1], weight[2]
  keys[name] = {
    from = from, title = title, format = "id", per_sample = true, optional = true,
    about = ("Each value of %s, shown times its samples"):format(from),
  }
  keys["local_" .. name] =
    { from = from, title = "Local " .. title, format = "id", optional = true, about = "Each value of " .. from }
end

keys.addr = { from = "ip", title = "Address", about = "The address that was sampled", label = names.address }
keys.virt_daddr = { from = "addr", title = "Data Address", about = "The data's address", label = names.address }
keys.phys_daddr = {
  from = "phys_addr", title = "Data Physical Address", about = "The data's physical address", label = names.address,
  perf_text = function(label) return "[.] 0x" .. ("0"):rep(18 - #label) .. label:sub(3) end,
}
keys.symbol_daddr = {
  from = "datum", title = "Data Symbol", about = "The variable that was accessed", label = symbol_and_offset,
  mark = names.mode_mark, tiebreak = names.whereabouts,
}
keys.dso_daddr = { from = "dso_daddr", title = "Data Object", about = "The mapping that was accessed", value = name_of }
for name, part in pairs({
  mem = { "LVL", "Memory access", "Where the data was found" }, op = { "OP", "Operation", "Load or store" },
  snoop = { "SNP", "Snoop", "What snooping found" }, tlb = { "TLB", "TLB access", "Where the address was found" },
  locked = { "LCK", "Locked", "Whether the access was atomic" },
  blocked = { "BLK", "Blocked", "What held the memory access up" },
}) do
  keys[name] = { from = "data_src", title = part[2], about = part[3], value = function(bits)
    return require("xperf.core.text").of_data_source(bits, part[1])
  end }
end

---@param flags number
---@param name string
---@return boolean
local function has_flag(flags, name) return require("xperf.core.branch_flags")(flags, name) end

keys.mispredict = {
  from = "branch_flags", title = "Branch Mispredicted", about = "Whether the branch was mispredicted",
  value = function(flags)
    return has_flag(flags, "mispredicted") and "Y" or has_flag(flags, "predicted") and "N" or "N/A"
  end,
}
keys.in_tx = {
  from = "branch_flags", title = "Branch in transaction", about = "Whether the branch was in a transaction",
  value = function(flags) return has_flag(flags, "in_transaction") and "T" or "." end,
}
keys.abort = {
  from = "branch_flags", title = "Transaction abort", about = "Whether the branch aborted a transaction",
  value = function(flags) return has_flag(flags, "aborted") and "A" or "." end,
}
keys.cycles = {
  from = "branch_cycles", title = "Basic Block Cycles", about = "The cycles since the branch before", format = "id",
}
keys.block = {
  from = "block", title = "Block", about = "A stretch of code between two branches, by its end",
  label = function(block) return symbol_and_offset(block.last) end,
  across_recordings = function(block, kin_of) return instruction_kin(block.last, kin_of) end,
  tiebreak = function(block) return names.whereabouts(block.last) end,
}

return keys
