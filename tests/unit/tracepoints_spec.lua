local support = require("support")
local syscalls = require("xperf.core.syscalls")
local tracefs = require("xperf.core.tracefs")
local tracepoints = require("xperf.core.tracepoints")
local tracing = require("support.tracing")

local function tracepoint(fields, print_format, options)
  return tracepoints.parse(tracing.section({ tracing.format(1, fields, print_format or '""') }, options)):find(1)
end

local function values(described, raw)
  local found = {}
  for _, field in ipairs(described.fields) do
    if not field.common then found[field.name] = field:reader()(raw, #raw) end
  end
  return found
end

local function text(fields, print_format, raw, options)
  return tracepoint(fields, print_format, options):text(raw, #raw)
end

describe("tracepoint fields", function()
  for _, big_endian in ipairs({ false, true }) do
    local order = big_endian and "big" or "little"

    it("gives integers their size and sign, " .. order .. "-endian", function()
      local described = tracepoint({
        { "s8 a", 1, true }, { "u8 b", 1 }, { "short c", 2, true }, { "u16 d", 2 }, { "int e", 4, true },
        { "u32 f", 4 }, { "long g", 8, true }, { "u64 h", 8 }, { "void * i", 8 },
      }, nil, { big_endian = big_endian })
      local raw = tracing.payload(big_endian):bytes("\254\254"):u16(0xfffd):u16(0xfffd):u32(0xfffffffc):u32(0xfffffffc)
        :u64(0xfffffffffffffffbULL):u64(2 ^ 53):u64(0xffffffff81000001ULL):take()
      local found = values(described, raw)
      assert.equal("0xffffffff81000001", found.i.hex)
      found.i = nil
      assert.same({ a = -2, b = 254, c = -3, d = 65533, e = -4, f = 4294967292, g = -5, h = 2 ^ 53 }, found)
      assert.equal(77, described.field.common_pid:reader()(raw, #raw))
    end)

    it("finds strings, arrays and CPU masks wherever they lie, " .. order .. "-endian", function()
      local described = tracepoint({
        { "char comm[4]", 4 }, { "__data_loc char[] path", 4 }, { "__rel_loc char[] note", 4 },
        { "__data_loc u16[] ports", 4 }, { "__data_loc cpumask_t cpus", 4 }, { "int pair[2]", 8, true },
        { "char rest[]", 0 },
      }, nil, { big_endian = big_endian, long_size = 4 })
      local function at(offset, length) return length * 0x10000 + offset end
      local raw = tracing.payload(big_endian):bytes("full"):u32(at(36, 3)):u32(at(39 - 20, 3)):u32(at(42, 4))
        :u32(at(46, 8)):u32(7):u32(0xffffffff):bytes("/a\0hi\0"):u16(80):u16(443):u32(0x103):u32(2):take()
      assert.same({
        comm = "full", path = "/a", note = "hi", ports = { 80, 443 }, cpus = { 0, 1, 8, 33 }, pair = { 7, -1 },
        rest = "/a",
      }, values(described, raw))
    end)
  end

  it("reads nothing outside the payload", function()
    local fields = { { "__data_loc char[] path", 4 }, { "u64 count", 8 }, { "long args[6]", 48 } }
    local raw = tracing.payload():u32(0xff00000c):u32(1):take()
    assert.same({}, values(tracepoint(fields), raw))
    assert.equal("[] 0 0", text(fields, '"[%s] %llu %lx", __get_str(path), REC->count, REC->args[99999]', raw))
  end)

  it("names flags and symbolic values", function()
    local described = tracepoint({ { "int mode", 4, true }, { "u8 state", 1 }, { "int plain", 4 } },
      [["%s %s %d", REC->mode ? __print_flags(REC->mode, "|", { 1, "R" }, { (1 << 1), "W" }) : "none", ]]
      .. [[__print_symbolic(REC->state, { 7, "CLOSE" }), REC->plain]])
    assert.equal("R|W|0x8", described.field.mode:name_of(11))
    assert.equal("none", described.field.mode:name_of(0))
    assert.equal("CLOSE", described.field.state:name_of(7))
    assert.is_nil(described.field.plain:name_of(1))
  end)
end)

describe("print formats", function()
  local INT, seven = { { "int x", 4, true } }, tracing.payload():u32(7):take()

  it("follow printf", function()
    local format = '"%03d|%-3d|%#x|%o|%hhd|%5s|%.*s|%c|100%%", REC->x, REC->x, REC->x * 5, REC->x + 1, '
      .. [[REC->x + 247, "ab", REC->x - 5, "xyz", REC->x ? 'y' : 'n']]
    assert.equal("007|7  |0x23|10|-2|   ab|xy|y|100%", text(INT, format, seven))
  end)

  it("look constant strings up by address", function()
    local raw = tracing.payload():u64(0xffffffff82000010ULL):take()
    local strings = '0xffffffff82000010 : "tick"\n'
    assert.equal("tick", text({ { "const char * s", 8 } }, '"%s", REC->s', raw, { strings = strings }))
  end)

  it("keep strings inert", function()
    local raw = tracing.payload():bytes("a\n\27[2J\255\0"):take()
    assert.equal("a\\x0a\\x1b[2J\\xff", text({ { "char s[8]", 8 } }, '"%s", REC->s', raw))
  end)

  it("list the fields when the format cannot be used, even if it crashes the parser", function()
    for _, format in ipairs({
      '"%d", jiffies_to_msecs(REC->x)', '"%d %d", REC->x', '"%d", REC->y', '"%d',
      '"%s", __print_symbolic(REC->x, { 1 / 0, "a" })', '"%d", ' .. ("("):rep(200000) .. "REC->x",
    }) do
      assert.equal("[FAILED TO PARSE] x=7", text(INT, format, seven))
    end
    assert.equal("0", text(INT, '"%d", REC->x / REC->common_flags', seven))
  end)

  it("refuse a section that is cut short", function()
    local section = tracing.section({ tracing.format(1, INT, '"%d", REC->x') })
    for size = 0, #section - 9 do
      assert.error_matches(function() tracepoints.parse(section:sub(1, size)) end, "tracepoint formats are")
    end
  end)
end)

describe("tracefs", function()
  it("describes this kernel's tracepoints", function()
    support.need_tracepoints()
    local id = tracefs.id("sched:sched_switch")
    assert.equal(tonumber(support.read(tracefs.path() .. "/events/sched/sched_switch/id")), id)
    assert.is_nil(tracefs.id("sched:../sched/sched_switch"))
    assert.same({ "raw_syscalls:sys_enter", "raw_syscalls:sys_exit" }, tracefs.list("raw_sys*:sys_e*"))
    local described = tracepoints.parse(tracefs.tracing_data({ id, id })):find(id)
    assert.equal("sched:sched_switch", described.name)
    assert.equal("S", described.field.prev_state:name_of(1))
  end)
end)

describe("names by architecture", function()
  it("of system calls", function()
    for arch, number in pairs({ x86_64 = 1, i686 = 4, aarch64 = 64, armv7l = 4 }) do
      assert.equal("write", syscalls.namer(arch)(number))
    end
    assert.equal("syscall_1", syscalls.namer("vax")(1))
    assert.equal("syscall_-1", syscalls.namer("x86_64")(-1))
  end)

  it("of errors", function()
    local name_of = syscalls.error_names("aarch64")
    assert.same({ "ENOENT", "ETIMEDOUT", "ERESTARTSYS" }, { name_of(-2), name_of(110), name_of(-512) })
    assert.is_nil(name_of(0))
    assert.is_nil(syscalls.error_names("mips64")(110))
  end)
end)
