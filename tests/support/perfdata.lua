--[[ Writes perf.data files from a description, sharing no code with the reader that they test.

  local path = perfdata.write(support.path("x.data"), {
    events = { "cycles", { name = "instructions", period = 1000 } },
    sample = "ip tid time period callchain",
    { "comm", pid = 7, comm = "app" },
    { "mmap2", pid = 7, start = 0x1000, size = 0x1000, path = "/bin/app" },
    { "sample", pid = 7, ip = 0x1010, callchain = { "user", 0x1010, 0x1200 }, event = "instructions" },
  })

For many records: `local w = perfdata.open(path, description)`, then `w:sample { ... }` and so on, then `w:close()`.

Description  events (names or tables; one cpu-clock by default), sample (the events' default), features,
             big_endian, pipe, unfinished, attr_size (128), and the records as its list.
Event        name, type, config, config1, config2, period or freq, ids, any attr flag (exclude_kernel, precise_ip,
             sample_id_all = false, ...), regs_mask, regs_intr_mask, stack_size, clockid, and three lists of words:
  sample     ip tid time addr read callchain id cpu period stream_id raw branches regs stack weight weights data_src
             identifier transaction regs_intr phys_addr aux cgroup data_page_size code_page_size
             (by default "ip tid time cpu period"; several events get identifier unless they have id)
  read       enabled running id group lost
  branch     any user call_stack hw_index ...
Features     hostname, os_release, version, arch, cpus, cpu_description, cpuid, total_memory, command_line = { word },
             build_ids = { { path, build_id } }, groups = { { name, leader, members } }, pmus = { { name, type } },
             [id] = bytes. event_names, hostname, arch and cpus are there unless false; so is `features` itself.

Every record takes pid (100), tid (pid), cpu, time (1000 after the last record's), event (name or index), id, misc.
  sample     a value under each word of the event's `sample`, and mode ("user", "kernel", "guest_user", ...):
             callchain = { "kernel", ip, "user", ip }, weights = { 1, 2, 3 }, raw, stack and aux as strings,
             branches = { { from, to, cycles, mispred, predicted, type }, hw_index }, regs = { value, ..., abi },
             read = { value of this event, of the next, ..., enabled, running, ids, lost }
  mmap       start, size, offset, path, data, mode; pid = -1 for the kernel
  mmap2      the same, and build_id (hex) or major, minor, inode, generation; prot, flags
  comm       comm, exec                  fork, exit            ppid, ptid
  switch     out, preempted, other_pid   lost, lost_samples    lost
  record     type, body                  build_id              path, build_id
  cgroup     cgroup (its id), path       throttle, unthrottle, finished_round
  deferred   cookie, callchain: the user frames of the samples whose chain ends in "deferred", cookie
]]
local encoder = require("support.perfdata.encoder")
local events = require("support.perfdata.events")
local features = require("support.perfdata.features")
local records = require("support.perfdata.records")

local MAGIC = 0x32454c4946524550ULL
local FILE_HEADER_SIZE, PIPE_HEADER_SIZE, SECTION_SIZE = 104, 16, 16
local RECORD_ATTR, RECORD_FEATURE, FEATURE_BUILD_ID = 64, 80, 2
local FLUSH_SIZE = 2 ^ 18
local NONE = {}

local Writer = {}
Writer.__index = Writer

function Writer:attr(event)
  return events.attr(event, self.attr_size, self.big_endian)
end

function Writer:encode(out, kind, fields)
  local body = self.body
  local event = self.events[fields.event or 1] or error("unknown event " .. fields.event)
  local record_type, misc = records[kind](body, fields, event, self)
  local size = 8 + #body.buffer
  assert(size < 2 ^ 16, "a record holds less than 64 KiB")
  out:u32(record_type):u16(fields.misc or misc):u16(size).buffer:put(body.buffer)
  body.buffer:reset()
end

function Writer:flush()
  assert(self.file:write(self.out:take()))
end

for kind in pairs(records) do
  Writer[kind] = function(self, fields)
    fields = fields or NONE
    self.time = fields.time or self.time + 1000
    self:encode(self.out, kind, fields)
    if #self.out.buffer > FLUSH_SIZE then self:flush() end
    return self
  end
end

function Writer:start_pipe()
  local body = encoder.new(self.big_endian)
  self.out:u64(MAGIC):u64(PIPE_HEADER_SIZE)
  for _, event in ipairs(self.events) do
    self:record({ type = RECORD_ATTR, time = 0, body = body:bytes(self:attr(event)):u64s(event.ids):take() })
  end
  for _, section in ipairs(self.sections) do
    if section.id == FEATURE_BUILD_ID then
      self.out:bytes(section.bytes) -- its entries are records already
    else
      self:record({ type = RECORD_FEATURE, time = 0, body = body:u64(section.id):bytes(section.bytes, 8):take() })
    end
  end
end

-- The header, the attrs and their ids: all that comes before the data.
function Writer:put_file_start(data_size)
  local out, entry_size = self.out, self.attr_size + SECTION_SIZE
  local ids_at = FILE_HEADER_SIZE + #self.events * entry_size
  self.data_at = ids_at
  for _, event in ipairs(self.events) do self.data_at = self.data_at + 8 * #event.ids end
  local present = { 0ULL, 0ULL, 0ULL, 0ULL }
  for _, section in ipairs(self.sections) do
    local word = math.floor(section.id / 64) + 1
    present[word] = present[word] + bit.lshift(1ULL, section.id % 64)
  end
  out:u64s({ MAGIC, FILE_HEADER_SIZE, entry_size, FILE_HEADER_SIZE, #self.events * entry_size })
  out:u64s({ self.data_at, data_size, 0, 0 }):u64s(present)
  for _, event in ipairs(self.events) do
    out:bytes(self:attr(event)):u64(ids_at):u64(8 * #event.ids)
    ids_at = ids_at + 8 * #event.ids
  end
  for _, event in ipairs(self.events) do out:u64s(event.ids) end
end

function Writer:finish_file()
  local data_end = self.file:seek()
  local at = data_end + #self.sections * SECTION_SIZE
  for _, section in ipairs(self.sections) do
    self.out:u64(at):u64(#section.bytes)
    at = at + #section.bytes
  end
  for _, section in ipairs(self.sections) do self.out:bytes(section.bytes) end
  self:flush()
  self.file:seek("set")
  self:put_file_start(data_end - self.data_at)
  self:flush()
end

-- Returns the path.
function Writer:close()
  self:flush()
  if not self.pipe and not self.unfinished then self:finish_file() end
  assert(self.file:close())
  return self.path
end

local perfdata = {}

function perfdata.open(path, description)
  description = description or NONE
  local big_endian = description.big_endian
  local writer = setmetatable({
    path = path, file = assert(io.open(path, "wb")), time = 0, events = events.of(description),
    big_endian = big_endian, pipe = description.pipe, unfinished = description.unfinished,
    attr_size = description.attr_size or 128, out = encoder.new(big_endian), body = encoder.new(big_endian),
  }, Writer)
  writer.sections = description.features == false and NONE or features(description.features or NONE, writer)
  if writer.pipe then writer:start_pipe() else writer:put_file_start(0) end
  for _, record in ipairs(description) do
    assert(records[record[1]], "unknown kind of record")
    writer[record[1]](writer, record)
  end
  return writer
end

function perfdata.write(path, description)
  return perfdata.open(path, description):close()
end

return perfdata
