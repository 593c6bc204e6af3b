local cjson = require("cjson")
local perfdata = require("support.perfdata")
local support = require("support")
local tracefs = require("xperf.core.tracefs")
local tracepoints = require("xperf.core.tracepoints")

local function lines_of(text)
  local lines = {}
  for line in text:gmatch("[^\n]+") do lines[#lines + 1] = line end
  return lines
end

local function words(line)
  return (line:gsub("%s+", " "):match("^ ?(.-) ?$"))
end

-- Older releases print a frame's offset for its address, and either may add a modifier to a name that it makes up.
local function same_words(ours, theirs, is_old)
  if is_old and ours:find("^\t") then ours, theirs = ours:gsub("%x+", "", 1), theirs:gsub("%x+", "", 1) end
  return ours == theirs or words(ours) == words(theirs:gsub(":HG?:", ":"))
end

local versions = {}

-- Each line has to be that of one of the perfs that read the file. Returns our text, or nothing if none does.
local function compare(arguments, is_excused)
  local texts = {}
  for _, perf in ipairs(support.perfs()) do
    versions[perf] = versions[perf] or tonumber(support.must({ perf, "--version" }).stdout:match("%d+"))
    local result = support.run({ perf, "script", unpack(arguments) })
    if result.status == 0 then texts[#texts + 1] = { lines = lines_of(result.stdout), is_old = versions[perf] < 7 } end
  end
  if not texts[1] then return nil end
  local text = support.ok({ "script", unpack(arguments) }).stdout
  local ours = lines_of(text)
  assert.equal(#texts[1].lines, #ours)
  for i, line in ipairs(ours) do
    local agreed = false
    for _, theirs in ipairs(texts) do
      local other = theirs.lines[i] or ""
      agreed = agreed or same_words(line, other, theirs.is_old) or is_excused and is_excused(line, other)
    end
    if not agreed then assert.equal(texts[1].lines[i], line) end
  end
  return text
end

local function record(flags, command)
  return (support.perf_record("-N " .. flags, command))
end

-- Some tracepoints name a task of any program on the machine, and perf prints raw the bytes that we escape.
local function with_plain_names(event)
  local field = tracefs.format(event):match("[ :](next_comm)[%[;]") or tracefs.format(event):match("[ :](comm)[%[;]")
  return "-e " .. event .. (field and ([[ --filter '!(%s ~ "*[! -~]*")']]):format(field) or "")
end

describe("script's text equals perf's", function()
  it("for a wide recording of tracepoints", function()
    support.need_tracepoints()
    local events = {}
    for pattern in ([[raw_syscalls:* syscalls:sys_enter_openat sched:sched_switch sched:sched_waking
      sched:sched_process_[ef]x* kmem:kmalloc kmem:mm_page_alloc signal:* filemap:mm_filemap_add_to_page_cache
      ext4:ext4_sync_file_enter ext4:ext4_es_lookup_extent_exit writeback:writeback_dirty_inode timer:hrtimer_start
      net:net_dev_start_xmit tcp:tcp_probe sock:inet_sock_set_state fib:fib_table_lookup]]):gmatch("%S+") do
      for _, name in ipairs(tracefs.list(pattern)) do events[#events + 1] = with_plain_names(name) end
    end
    local text = compare({ "-i", record(table.concat(events, " "), support.workload("wide.c")) })
    for _, expected in ipairs({ "saddr=127.0.0.1", "signal_deliver: sig=10", "gfp_flags=GFP_", "NR %d+ = 10" }) do
      assert.matches(expected, text)
    end
  end)

  it("for made-up payloads of this kernel's formats", function()
    support.need_tracepoints()
    local ids, events = {}, {}
    for group in ("sched kmem signal block net tcp sock skb fib6 neigh timer irq filelock writeback"):gmatch("%S+") do
      for _, name in ipairs(tracefs.list(group .. ":*")) do
        -- perf cannot print a %*pbl mask.
        if not tracefs.format(name):find("%*pbl", 1, true) then
          ids[#ids + 1] = tracefs.id(name)
          events[#ids] = { name = name, type = 2, config = ids[#ids] }
        end
      end
    end
    local section = tracefs.tracing_data(ids)
    local formats = tracepoints.parse(section)
    local file = perfdata.open(support.path("formats.data"),
      { events = events, sample = "ip tid time cpu period raw", features = { section } })
    for i, id in ipairs(ids) do
      for _, low_byte in ipairs({ 0, 2, 10 }) do
        local raw = { string.char(id % 256, math.floor(id / 256), 0, 0) .. ("\0"):rep(1008), "text\0\0\0\0" }
        for _, field in ipairs(formats:find(id).fields) do
          local offset = field.description.offset
          local bytes = field.type:find("^__data_loc") and "\244\3\8\0" or field.kind == "string" and "n"
            or field.common and "" or string.char(low_byte)
          raw[1] = raw[1]:sub(1, offset) .. bytes .. raw[1]:sub(offset + #bytes + 1)
        end
        file:sample({ event = i, raw = table.concat(raw) })
      end
    end
    assert.truthy(compare({ "--kallsyms", "/dev/null", "-i", file:close() }, function(_, theirs)
      return theirs:find(">c<", 1, true) -- perf 6.1 does not know %c
    end))
  end)

  it("for other fields and records", function()
    support.need_events()
    local path = record("-e page-faults:u -c 5 -d -k monotonic --switch-events --user-regs", support.workload("wide.c"))
    local text = compare({ "-i", path, "-F", "-ip,-sym,-symoff,+pid,+misc,+tod,+addr,+uregs", "--ns", "--reltime",
      "--show-task-events", "--show-mmap-events", "--show-switch-events", "--show-lost-events" }, function(_, theirs)
      return theirs:find("^%s*:%d+ ") -- perf forgets a thread's name before its last records
    end)
    for _, name in ipairs({ "FORK", "EXIT", "COMM exec", "MMAP2", "SWITCH OUT" }) do
      assert.matches("PERF_RECORD_" .. name, text)
    end
    assert.truthy(compare({ "-i", path, "-F", "sw:tid,time,period,ip", "--deltatime" }))
  end)

  it("for call chains", function()
    support.need_events()
    local path = record("-e cpu-clock:u -c 1000000 -g --user-callchains", support.workload("inlined_chain.c"))
    local arguments = { "-i", path, "--no-inline", "--symbols", "outer", "--max-stack", "1" }
    assert.matches("\n\t +%x+ outer%+0x%x+ %(/", compare(arguments))
  end)

  it("for tracepoints with call chains, which any -F for them hides", function()
    support.need_tracepoints()
    local path = record("-g -e sched:sched_process_fork", "sh -c '(:); :'")
    assert.matches("\n\t%x+ ", compare({ "-i", path, "--max-stack", "2" }))
    assert.not_matches("\t", compare({ "-i", path, "--max-stack", "0" }))
    assert.not_matches("\t", compare({ "-i", path, "-F", "+pid" }))
  end)

  describe("on the corpus", function()
    local EXCUSES = {
      -- The one perf that reads it ignores the event's recorded name.
      ["hiperf-armv7-unaligned.data"] = function(ours, theirs)
        return same_words(ours:gsub("hw%-cpu%-cycles", "cycles"), theirs)
      end,
      -- perf 6.1 names a level twice, and has no third weight.
      ["x86-mem-weight-struct-5.17.data"] = function(ours, theirs)
        return same_words(ours:gsub(" 0 +(%x+ %[)", " %1"), theirs:gsub("LVL ([^|]-) or %1", "LVL %1"), nil)
      end,
      -- perf repeats a kernel sample's address as its first user frame.
      ["x86-lbr-callstack-6.12.data"] = function(_, theirs) return theirs:find("^\tffffffff.*%(%[unknown%]%)") end,
    }

    it("with default fields", function()
      local compared, empty = 0, support.folder()
      for name, expected in pairs(cjson.decode(support.read(support.shared("corpus/expected.json")))) do
        local arguments = { "-f", "--symfs", empty, "--kallsyms", "/dev/null", "-i", support.shared("corpus/" .. name) }
        -- Without the binaries perf prints no user frames from a stack dump, where we print those we can find.
        if name:find("dwarf") then arguments[#arguments + 1] = "-G" end
        if expected.stream and compare(arguments, EXCUSES[name]) then compared = compared + 1 end
      end
      assert.is_true(compared >= 30)
    end)

    it("with branches", function()
      local path = support.shared("corpus/x86-lbr-cycles-tiny-4.14.data")
      -- Releases differ in what follows the cycles.
      local function up_to_cycles(line) return words(line:gsub("(/%d+)/%S*", "%1"):gsub("%(", " (")) end
      for _, fields in ipairs({ "ip,brstack", "ip,dso,brstackoff", "dso,brstacksym" }) do
        assert.truthy(compare({ "-f", "--kallsyms", "/dev/null", "-i", path, "-F", fields }, function(ours, theirs)
          return up_to_cycles(ours) == up_to_cycles(theirs)
        end))
      end
    end)

    it("with the header", function()
      for _, name in ipairs({ "x86-group-4.14", "x86-hybrid-5.15", "x86-numa-3.2" }) do
        assert.truthy(compare({ "-f", "--header-only", "-I", "-i", support.shared("corpus/" .. name .. ".data") }))
      end
    end)
  end)
end)
