local perfdata = require("support.perfdata")
local support = require("support")
local symbols = require("support.symbols")

local PROGRAM = [[
#include <stdio.h>
#include <stdlib.h>
int f(int x) { return x * 3; }
static int inner(int x) { return puts("x") + x; }
int main(int count, char **words) { return f(count) + inner(count) + atoi(words[0]); }
]]

local function program(flags, compiler)
  return symbols.build({ ["app.c"] = PROGRAM }, ("%s app.c -Wl,--build-id %s -o app"):format(compiler or "gcc", flags))
    .. "/app"
end

-- Samples the first and last byte of three functions.
local function sample_functions(binary)
  local listed, addresses = symbols.listed(binary), {}
  for _, name in ipairs({ "f", "inner", "main" }) do
    table.insert(addresses, listed[name].address)
    table.insert(addresses, listed[name].address + listed[name].size - 1)
  end
  return symbols.sampled(binary, addresses)
end

local NAMES = { "f", "f", "inner", "inner", "main", "main" }

local function problem_of(path, options)
  local frame = symbols.read(path, options)[1].frame
  assert.is_false(frame.sym.known)
  return frame.dso.problem
end

-- The stubs that a function calls, in order.
local function called_stubs(binary, name)
  local listing = symbols.output({ "objdump", "-d", "--disassemble=" .. name, binary })
  local addresses = {}
  for address, target in listing:gmatch("call +(%x+) <([^>]*)>") do
    if not target:find("thunk") then addresses[#addresses + 1] = tonumber(address, 16) end
  end
  return addresses
end

describe("names in ELF files", function()
  local function check(binary)
    assert.same(NAMES, symbols.names(sample_functions(binary)))
    local stubs = { called_stubs(binary, "inner")[1], called_stubs(binary, "main")[3] }
    assert.same({ "puts@plt", "atoi@plt" }, symbols.names(symbols.sampled(binary, stubs)))
  end

  for _, compiler in ipairs(symbols.compilers) do
    for _, linker in ipairs({ "bfd", "gold", "lld", "mold" }) do
      it(("are right from %s and %s, as PIE or not"):format(compiler, linker), function()
        if jit.arch ~= "x64" then support.skip("reads x86 disassembly") end
        support.need_program(compiler)
        support.need_program("ld." .. linker)
        for _, kind in ipairs({ "-fPIE -pie", "-fno-PIE -no-pie" }) do
          check(program(kind .. " -fuse-ld=" .. linker, compiler))
        end
      end)
    end
  end

  it("are right with indirect-branch tracking, which splits the PLT in two", function()
    if jit.arch ~= "x64" then support.skip("needs x86-64") end
    check(program("-fcf-protection -Wl,-z,ibtplt"))
  end)

  it("are right in 32-bit and arm64 libraries", function()
    support.need_program("clang")
    support.need_program("ld.lld")
    for target, first_stub in pairs({ i386 = 16, aarch64 = 32 }) do
      local library = symbols.build({ ["a.c"] = "void far(void); void near(void) { far(); }" },
        "clang --target=" .. target .. "-linux-gnu -fPIC -shared -nostdlib -fuse-ld=lld a.c -o a.so") .. "/a.so"
      local plt = tonumber(symbols.output({ "readelf", "-SW", library }):match(" %.plt +PROGBITS +(%x+)"), 16)
      local path = symbols.sampled(library, { symbols.listed(library).near.address, plt + first_stub + 4 })
      assert.same({ "near", "far@plt" }, symbols.names(path))
    end
  end)

  it("choose among aliases, and size labels, as perf does", function()
    local library = symbols.build({ ["a.s"] = [[
      .macro def name, binding, size
      .\binding \name; .type \name, @function; .size \name, \size; \name:
      .endm
      .text
      def weak_and_long, weak, 16; def strong, local, 16; .skip 16
      def local_and_long, local, 16; def global, global, 16; .skip 16
      def __underscored, global, 16; def plain, global, 16; .skip 16
      def short, global, 16; def the_longer, global, 16; .skip 16
      def unsized, global, 0; .skip 32
      def last, global, 16; .skip 32
    ]] }, "gcc -shared -nostdlib -Wl,--build-id a.s -o a.so") .. "/a.so"
    local start, addresses = symbols.listed(library).strong.address, {}
    for i = 0, 7 do addresses[i + 1] = start + 16 * i + 4 end
    local path = symbols.sampled(library, addresses)
    local expected = { "strong", "global", "plain", "the_longer", "unsized", "unsized", "last", "[unknown]" }
    assert.same(expected, symbols.names(path))
    for _, perf in ipairs(support.perfs()) do
      local printed = symbols.output({ perf, "script", "-F", "ip,sym", "-i", path })
      assert.equal(table.concat(expected, "\n") .. "\n", (printed:gsub(" *%x+ ", "")))
    end
  end)

  it("are demangled without parameters, and overloads can be told apart", function()
    local mangled = { "_ZN3net4sendEi", "_ZN3net4sendEPKcm", "_ZN4core3fmt5write17h0123456789abcdefE",
      "_RNvNtCs1234_7mycrate5store4sort", "_Znot_mangled", "i" }
    local source = {}
    for i, name in ipairs(mangled) do source[i] = ("void %s(void) {}"):format(name) end
    local library = symbols.build({ ["a.c"] = table.concat(source) }, "gcc -shared a.c -o a.so") .. "/a.so"
    local listed, addresses = symbols.listed(library), {}
    for i, name in ipairs(mangled) do addresses[i] = listed[name].address end
    local path = symbols.sampled(library, addresses)
    assert.same({ "net::send", "net::send", "core::fmt::write", "mycrate::store::sort", "_Znot_mangled", "i" },
      symbols.names(path))
    assert.same(mangled, symbols.names(path, { demangle = false }))
    local samples = symbols.read(path)
    assert.same({ "int", "char const*, unsigned long" }, { samples[1].frame.sym.origin, samples[2].frame.sym.origin })
  end)

  for _, compiler in ipairs(symbols.compilers) do
    it("say that a library is stripped, and do not stretch its exports over the rest: " .. compiler, function()
      support.need_program(compiler)
      local binary = program("-rdynamic", compiler)
      local path = sample_functions(binary)
      local hidden = ("app+0x%x"):format(symbols.listed(binary)[symbols.names(path)[3]].address)
      support.must({ "strip", binary })
      assert.same({ "f", "f", hidden, hidden, "main", "main" }, symbols.names(path))
      assert.matches("^33.3%% is in unnamed code of app: it is stripped",
        support.json({ "report", "-i", path }).quality[1].message)
    end)
  end

  it("are missed aloud by source line too, but not by object", function()
    local binary = program("-g")
    local path = sample_functions(binary)
    os.remove(binary)
    local function notes(key) return support.json({ "report", "-i", path, "-s", key }).quality end
    assert.matches("^100.0%% is in unnamed code of app", notes("srcline")[1].message)
    assert.same({}, notes("dso"))
  end)

  it("stay plain where two objects have one name, as the libraries of containers do", function()
    local description = {}
    for pid, flags in ipairs({ "-O0", "-O2" }) do
      local binary = program(flags)
      local mapping, shift = symbols.mapping(binary)
      mapping.pid, mapping.tid = pid, pid
      table.insert(description, { "comm", pid = pid, tid = pid, comm = "app" })
      table.insert(description, mapping)
      table.insert(description, { "sample", pid = pid, tid = pid, ip = shift + symbols.listed(binary).main.address })
    end
    local path = perfdata.write(support.path("perf.data"), description)
    local rows = support.json({ "report", "-i", path }).tables[1].rows
    assert.same({ "main", "main" }, { rows[1].sym, rows[2].sym })
    assert.matches("^app;main %d+\n$", support.ok({ "report", "-i", path, "--format", "folded" }).stdout)
  end)

  it("survive damage anywhere in a binary", function()
    local binary = program("-g")
    local path, whole = sample_functions(binary), support.read(binary)
    math.randomseed(6)
    for _ = 1, 150 do
      local bytes = whole
      for _ = 1, 30 do
        local at = math.random(#bytes)
        bytes = bytes:sub(1, at - 1) .. string.char(math.random(0, 255)) .. bytes:sub(at + 1)
      end
      os.remove(binary)
      support.write(binary, bytes)
      for _, sample in ipairs((symbols.read(path))) do
        assert.is_string(sample.frame.sym.name .. sample.frame.srcline .. (sample.frame.sym.origin or ""))
      end
    end
  end)
end)

describe("a binary that is no longer the recorded one", function()
  local function rebuild(binary)
    support.must("gcc -Wl,--build-id -Df=other app.c -o app", { cwd = binary:match("^(.*)/") })
  end

  for _, compiler in ipairs(symbols.compilers) do
    it("is not used, but a copy under --symfs or in perf's cache is: " .. compiler, function()
      support.need_program(compiler)
      local binary = program("", compiler)
      local path, original, id = sample_functions(binary), support.read(binary), symbols.build_id(binary)
      rebuild(binary)
      assert.matches("changed since it was recorded", problem_of(path))
      os.remove(binary)
      assert.matches("not on this machine", problem_of(path))
      assert.same(NAMES, symbols.names(path, { symfs = support.folder({ [binary] = original }) }))
      local cached = ("%s/.debug/.build-id/%s/%s/elf"):format(os.getenv("HOME"), id:sub(1, 2), id:sub(3))
      support.write(cached, original)
      assert.same(NAMES, symbols.names(path))
      os.remove(cached)
    end)
  end

  it("is found in the cache that perf record filled", function()
    local folder = symbols.build({}, { "cp", support.workload("symbols/unwound.c", "-O1 -pthread"), "app" })
    local path = symbols.record("", "./app deep", { recorder = "perf", cwd = folder })
    os.remove(folder .. "/app")
    assert.matches("spin", table.concat(symbols.names(path), " "))
  end)

  it("is known by its inode and age where no build-id was recorded", function()
    local binary = program("")
    local mapping, shift = symbols.mapping(binary)
    local major, minor, inode = symbols.output({ "stat", "-c", "%Hd %Ld %i", binary }):match("(%d+) (%d+) (%d+)")
    mapping.build_id, mapping.major, mapping.minor, mapping.inode = nil, major + 0, minor + 0, inode + 0
    local path = perfdata.write(support.path("perf.data"),
      { mapping, { "sample", ip = shift + symbols.listed(binary).f.address } })
    assert.same({ "f" }, symbols.names(path))
    support.must({ "touch", "-d", "1 minute ago", path })
    rebuild(binary)
    assert.matches("changed since it was recorded", problem_of(path))
  end)

  it("is not opened if it has become a FIFO", function()
    local binary = program("")
    local path = sample_functions(binary)
    os.remove(binary)
    support.must({ "mkfifo", binary })
    assert.matches("cannot be read", problem_of(path))
  end)
end)

describe("names in the kernel", function()
  local TEXT, MODULE = 0xffffffff81000000ULL, 0xffffffffc0100000ULL
  local KALLSYMS = [[
ffffffff90000000 T _text
ffffffff90000100 t first_alias
ffffffff90000100 T last_alias
ffffffff90000200 T schedule
ffffffff90000300 T _etext
ffffffffc0500080 t ext4_write	[ext4]
ffffffffc0500010 t ext4_read	[ext4]
ffffffffc0600000 t other_read	[ext4_other]
]]

  local function recording(start, features, ...)
    local description = {
      features = features,
      { "mmap", pid = -1, mode = "kernel", start = start, size = 2 ^ 26, offset = start,
        path = "[kernel.kallsyms]_text" },
      { "mmap", pid = -1, mode = "kernel", start = MODULE, size = 4096, path = "/lib/modules/1.0/ext4.ko" },
    }
    for _, ip in ipairs({ ... }) do table.insert(description, { "sample", mode = "kernel", ip = ip }) end
    return perfdata.write(support.path("perf.data"), description)
  end

  local FOREIGN = { build_ids = { { path = "[kernel.kallsyms]", build_id = ("12"):rep(20) } } }

  it("come from --kallsyms, even of another boot", function()
    local path = recording(TEXT, FOREIGN, TEXT + 0x110, TEXT + 0x2ff, MODULE + 0x20, MODULE + 0x90)
    for _, listing in ipairs({ KALLSYMS, (KALLSYMS:gsub("\n", "\r\n")) }) do
      assert.same({ "last_alias", "schedule", "ext4_read", "ext4_write" },
        symbols.names(path, { kallsyms = support.file("kallsyms", listing) }))
    end
  end)

  it("go to the module that begins nearest below, where sizes overlap, in either order", function()
    local lower = { "mmap", pid = -1, mode = "kernel", start = MODULE, size = 0x9000, path = "[lower]" }
    local upper = { "mmap", pid = -1, mode = "kernel", start = MODULE + 0x2000, size = 0x2000, path = "[upper]" }
    for _, description in ipairs({ { lower, upper }, { upper, lower } }) do
      for _, at in ipairs({ 0x1fff, 0x2000, 0x3fff, 0x4000 }) do
        table.insert(description, { "sample", mode = "kernel", ip = MODULE + at })
      end
      local objects = {}
      for i, sample in ipairs((symbols.read(perfdata.write(support.path("perf.data"), description)))) do
        objects[i] = sample.frame.dso.name
      end
      assert.same({ "[lower]", "[upper]", "[upper]", "[unknown]" }, objects)
    end
  end)

  it("come from --vmlinux, with lines", function()
    local image = symbols.build({ ["k.c"] = "void _text(void) {}\nvoid schedule(void) {}\n" },
      "gcc -g -nostdlib -static -Wl,-e,_text k.c -o vmlinux") .. "/vmlinux"
    local listed = symbols.listed(image)
    local path = recording(TEXT, {}, TEXT + (listed.schedule.address - listed._text.address))
    local frame = symbols.read(path, { vmlinux = image })[1].frame
    assert.same({ "k.c:2", "schedule" }, { frame.srcline, frame.sym.name })
    local listed_code = support.json({ "annotate", "-k", image, "-i", path }).tables[1].rows
    assert.same({ 100, 2 }, { listed_code[1].overhead, listed_code[1].line })
    assert.matches("^ret", listed_code[#listed_code].instruction)
    assert.matches("not the recorded kernel", problem_of(recording(TEXT, FOREIGN, TEXT), { vmlinux = image }))
  end)

  it("include a BPF program that was loaded before the recording, as kallsyms has it, for perf too", function()
    support.need_root()
    local made = require("support.recorder").scene("W=" .. support.workload("symbols/filtered.c") .. [[; started
      grep -o 'bpf_prog_[0-9a-f]*_busy_filter' /proc/kallsyms | head -1 | grep . || exit 77
      $X record -e cpu-clock:k -p $target & soon '[ -e perf.data ]'; size=$(stat -c %s perf.data)
      soon '[ $(stat -c %s perf.data) -gt $((size + 8000)) ]'; kill $target; wait $!]])
    if made.status == 77 then support.skip("needs to load a BPF program, and a kernel that compiles and lists it") end
    local name = support.succeeded(made).stdout
    assert.matches(name, table.concat(symbols.names(made.data), "\n"), 1, true)
    for _, perf in ipairs(support.perfs()) do
      assert.matches(name, symbols.output({ perf, "script", "-F", "ip,sym", "-i", made.data }), 1, true)
    end
  end)

  it("never come from this machine for another's kernel", function()
    for _, features in ipairs({ FOREIGN, { os_release = "1.0" }, {} }) do
      assert.matches("%-%-kallsyms", problem_of(recording(TEXT, features, TEXT + 0x1000)))
    end
  end)

  it("say when a listing hides its addresses", function()
    local hidden = support.file("kallsyms", (KALLSYMS:gsub("%x+ (%a) ", "0000000000000000 %1 ")))
    assert.matches("as root", problem_of(recording(TEXT, FOREIGN, TEXT + 0x110), { kallsyms = hidden }))
  end)

  it("come from the running kernel if it is the recorded one, for those who may read them", function()
    support.need_root()
    support.need_events()
    local path = support.path("perf.data")
    support.ok({ "record", "--no-store-symbols", "-e", "cpu-clock:k", "-o", path, "dd", "if=/dev/zero", "of=/dev/null",
      "count=50000" })
    local arguments = { "script", "-F", "ip,sym", "-i", path }
    local no_cache = { HOME = "/nonexistent" }
    local ours = support.ok(arguments, { env = no_cache }).stdout
    assert.matches("syscall", ours:lower())
    assert.equal(symbols.output({ "perf", unpack(arguments) }), ours)
    support.must({ "chmod", "644", path })
    if support.must("head -1 /proc/kallsyms", { unprivileged = true }).stdout:find("^0+ ") then
      local result = support.ok({ "report", "-i", path }, { unprivileged = true, env = no_cache })
      assert.matches("kptr_restrict", result.stderr)
    end
  end)
end)
