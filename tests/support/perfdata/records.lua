-- The bodies of records. Each encoder takes (out, fields, event, writer) and returns the record's type and misc.
local encoder = require("support.perfdata.encoder")

local records = {}

local MODES = { unknown = 0, kernel = 1, user = 2, hypervisor = 3, guest_kernel = 4, guest_user = 5 }
local CONTEXTS = {
  hypervisor = -32, kernel = -128, user = -512, deferred = -640, guest_kernel = -2176, guest_user = -2560,
}
local BRANCH_FLAGS = encoder.layout("mispred predicted in_tx abort cycles:16 type:4 spec:2")
local MISC_BIT_13, MISC_BIT_14, MISC_BUILD_ID_SIZE = 2 ^ 13, 2 ^ 14, 2 ^ 15
local NONE = {}

local function pid_of(fields) return fields.pid or fields.tid or 100 end
local function tid_of(fields) return fields.tid or pid_of(fields) end
local function id_of(fields, event) return fields.id or event.ids[1] end

local function mode_of(fields, address)
  if fields.mode then return assert(MODES[fields.mode], "unknown mode") end
  return (fields.pid == -1 or address and address >= 2 ^ 63) and MODES.kernel or MODES.user
end

local function unhex(digits)
  return (digits:gsub("%x%x", function(pair) return string.char(tonumber(pair, 16)) end))
end

local function put_read(out, read, event, writer)
  local format = event.reads
  local function put_times()
    if format.enabled then out:u64(read.enabled) end
    if format.running then out:u64(read.running or read.enabled) end
  end
  if format.group then
    out:u64(#read)
    put_times()
  end
  for i, value in ipairs(read) do
    out:u64(value)
    if not format.group then put_times() end
    if format.id then out:u64(read.ids and read.ids[i] or writer.events[event.index + i - 1].ids[1]) end
    if format.lost then out:u64(read.lost and read.lost[i]) end
  end
end

local function put_callchain(out, chain)
  out:u64(#chain)
  for i = 1, #chain do out:u64(type(chain[i]) == "string" and assert(CONTEXTS[chain[i]]) or chain[i]) end
end

local function put_branches(out, branches, event)
  out:u64(#branches)
  if event.branch_has.hw_index then out:u64(branches.hw_index) end
  for _, branch in ipairs(branches) do out:u64(branch.from):u64(branch.to):bit_fields(BRANCH_FLAGS, branch) end
end

local function put_regs(out, regs)
  out:u64(regs and (regs.abi or 2)):u64s(regs or NONE)
end

local function put_stack(out, stack, event)
  if not stack then return out:u64(0) end
  local size = math.max(event.stack_size or 0, #stack + -#stack % 8)
  out:u64(size):bytes(stack .. ("\0"):rep(size - #stack)):u64(#stack)
end

function records.sample(out, s, event, writer)
  local has = event.has
  if has.identifier then out:u64(id_of(s, event)) end
  if has.ip then out:u64(s.ip) end
  if has.tid then out:u32(pid_of(s)):u32(tid_of(s)) end
  if has.time then out:u64(writer.time) end
  if has.addr then out:u64(s.addr) end
  if has.id then out:u64(id_of(s, event)) end
  if has.stream_id then out:u64(s.stream_id or id_of(s, event)) end
  if has.cpu then out:u32(s.cpu):u32() end
  if has.period then out:u64(s.period or event.period) end
  if has.read then put_read(out, s.read, event, writer) end
  if has.callchain then put_callchain(out, s.callchain or NONE) end
  if has.raw then
    local raw = s.raw or ""
    raw = raw .. ("\0"):rep((4 - #raw) % 8)
    out:u32(#raw):bytes(raw)
  end
  if has.branches then put_branches(out, s.branches or NONE, event) end
  if has.regs then put_regs(out, s.regs) end
  if has.stack then put_stack(out, s.stack, event) end
  if has.weight then out:u64(s.weight) end
  if has.weights then
    local weights = s.weights or NONE
    out:u64(0ULL + (weights[1] or 0) + (weights[2] or 0) * 2 ^ 32 + 0x1000000000000ULL * (weights[3] or 0))
  end
  if has.data_src then out:u64(s.data_src) end
  if has.transaction then out:u64(s.transaction) end
  if has.regs_intr then put_regs(out, s.regs_intr) end
  if has.phys_addr then out:u64(s.phys_addr) end
  if has.cgroup then out:u64(s.cgroup) end
  if has.data_page_size then out:u64(s.data_page_size) end
  if has.code_page_size then out:u64(s.code_page_size) end
  if has.aux then out:u64(#(s.aux or "") + -#(s.aux or "") % 8):bytes(s.aux or "", 8) end
  return 9, mode_of(s, s.ip)
end

-- What ends each of the kernel's other records.
local function put_sample_id(out, fields, event, writer)
  local has = event.has
  if has.tid then out:u32(pid_of(fields)):u32(tid_of(fields)) end
  if has.time then out:u64(writer.time) end
  if has.id then out:u64(id_of(fields, event)) end
  if has.stream_id then out:u64(id_of(fields, event)) end
  if has.cpu then out:u32(fields.cpu):u32() end
  if has.identifier then out:u64(id_of(fields, event)) end
end

local sideband = {}

local function put_range(out, map)
  return out:u32(pid_of(map)):u32(tid_of(map)):u64(map.start):u64(map.size):u64(map.offset)
end

function sideband.mmap(out, map)
  put_range(out, map):bytes(map.path .. "\0", 8)
  return 1, mode_of(map, map.start) + (map.data and MISC_BIT_13 or 0)
end

function sideband.mmap2(out, map)
  put_range(out, map)
  if map.build_id then
    out:bytes(string.char(#map.build_id / 2), 4):bytes(unhex(map.build_id), 20)
  else
    out:u32(map.major):u32(map.minor):u64(map.inode):u64(map.generation)
  end
  out:u32(map.prot or map.data and 3 or 5):u32(map.flags or 2):bytes(map.path .. "\0", 8)
  return 10, mode_of(map, map.start) + (map.data and MISC_BIT_13 or 0) + (map.build_id and MISC_BIT_14 or 0)
end

function sideband.cgroup(out, group)
  out:u64(group.cgroup):bytes(group.path .. "\0", 8)
  return 19, 0
end

function sideband.comm(out, task)
  out:u32(pid_of(task)):u32(tid_of(task)):bytes(task.comm .. "\0", 8)
  return 3, task.exec and MISC_BIT_13 or 0
end

for name, record_type in pairs({ exit = 4, fork = 7 }) do
  sideband[name] = function(out, task, _, writer)
    local ppid = task.ppid or pid_of(task)
    out:u32(pid_of(task)):u32(ppid):u32(tid_of(task)):u32(task.ptid or ppid):u64(writer.time)
    return record_type, 0
  end
end

for name, record_type in pairs({ throttle = 5, unthrottle = 6 }) do
  sideband[name] = function(out, fields, event, writer)
    out:u64(writer.time):u64(id_of(fields, event)):u64(id_of(fields, event))
    return record_type, 0
  end
end

function sideband.lost(out, fields, event)
  out:u64(id_of(fields, event)):u64(fields.lost)
  return 2, 0
end

function sideband.lost_samples(out, fields)
  out:u64(fields.lost)
  return 13, 0
end

function sideband.deferred(out, fields)
  out:u64(fields.cookie):u64(#fields.callchain)
  for _, address in ipairs(fields.callchain) do out:u64(address) end
  return 22, MODES.user
end

function sideband.switch(out, switch)
  if switch.other_pid then out:u32(switch.other_pid):u32(switch.other_tid or switch.other_pid) end
  return switch.other_pid and 15 or 14, (switch.out and MISC_BIT_13 or 0) + (switch.preempted and MISC_BIT_14 or 0)
end

for name, put_body in pairs(sideband) do
  records[name] = function(out, fields, event, writer)
    local record_type, misc = put_body(out, fields, event, writer)
    if event.sample_id_all then put_sample_id(out, fields, event, writer) end
    return record_type, misc
  end
end

function records.finished_round()
  return 68, 0
end

function records.build_id(out, object)
  local id = unhex(object.build_id)
  out:u32(object.pid or -1):bytes(id, 20):bytes(string.char(#id), 4):bytes(object.path .. "\0", 64)
  local is_kernel = object.path:find("^%[kernel") or object.path:find("%.ko$")
  return 67, MISC_BUILD_ID_SIZE + MODES[object.mode or is_kernel and "kernel" or "user"]
end

function records.record(out, fields)
  out:bytes(fields.body or "")
  return fields.type, 0
end

return records
