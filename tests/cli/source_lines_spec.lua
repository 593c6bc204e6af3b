local support = require("support")
local symbols = require("support.symbols")

local function util(name)
  return ([[
#include "../common/util.h"
__attribute__((noinline)) static int helper(int x) {
  return twice(x) + %d;
}
int %s_entry(int x) { return helper(x + 1) - 1; }
]]):format(#name, name)
end

local FILES = {
  ["common/util.h"] = [[
extern volatile int sink;
static inline __attribute__((always_inline)) int touch(int x) {
  return sink += x;
}
static inline __attribute__((always_inline)) int twice(int x) {
  int first = touch(x);
  return first * touch(x + 1);
}
]],
  ["net/util.c"] = util("net"), ["db/util.c"] = util("db"),
  ["main.c"] = "volatile int sink; int net_entry(int), db_entry(int);\n"
    .. "int main(int count, char **words) { return net_entry(count) + db_entry(count); }\n",
}

local function build(compiler, flags)
  support.need_program(compiler)
  return symbols.build(FILES, ("%s -O2 %s -Wl,--build-id main.c net/util.c db/util.c -o app"):format(compiler, flags))
end

local function helper_addresses(binary)
  local addresses = {}
  for _, symbol in ipairs(symbols.listed(binary)) do
    for at = 0, symbol.name == "helper" and symbol.size - 1 or -1 do addresses[#addresses + 1] = symbol.address + at end
  end
  assert.is_true(#addresses > 20)
  return addresses
end

-- A line for each frame of each address, as addr2line prints them.
local function ours(path, options)
  local lines = {}
  for _, sample in ipairs((symbols.read(path, options))) do
    for _, frame in ipairs(sample.frame.inlines) do lines[#lines + 1] = frame.sym.name .. " " .. frame.srcline end
  end
  return lines
end

local function addr2line(binary, addresses)
  local command, lines = { "addr2line", "-i", "-f", "-C", "-s", "-e", binary }, {}
  for _, address in ipairs(addresses) do command[#command + 1] = ("%x"):format(address) end
  for name, place in symbols.output(command):gmatch("([^\n]+)\n(%S+)[^\n]*\n") do
    lines[#lines + 1] = name .. " " .. place:gsub("%?$", "0")
  end
  return lines
end

local STRIP = "objcopy --only-keep-debug app app.debug && strip app && "
local BY_BUILD_ID = [[id=$(readelf -n app | sed -n 's/.*Build ID: //p') && mkdir -p root/$PWD &&
  store=root/usr/lib/debug/.build-id/${id:0:2} && mkdir -p $store && mv app.debug $store/${id:2}.debug]]

for _, compiler in ipairs(symbols.compilers) do
  describe("source lines from " .. compiler, function()
    -- Builds, has `change` rearrange the debug info, and expects what addr2line said before that.
    local function check(flags, change, under_root)
      local folder = build(compiler, flags)
      local addresses = helper_addresses(folder .. "/app")
      local path, expected = symbols.sampled(folder .. "/app", addresses), addr2line(folder .. "/app", addresses)
      assert.matches("touch util.h:3\ntwice util.h:7\nhelper util.c:3", table.concat(expected, "\n"), 1, true)
      support.must(change, { cwd = folder })
      assert.same(expected, ours(path, { symfs = under_root and folder .. "/root" or nil }))
    end

    it("agree with addr2line -i in DWARF 3, 4 and 5", function()
      check("-gdwarf-3", "true")
      check("-gdwarf-4", "true")
      check("-gdwarf-5", "true")
    end)

    it("are found through a debuglink, with compressed sections", function()
      check("-g", STRIP .. "objcopy --compress-debug-sections app.debug && objcopy --add-gnu-debuglink=app.debug app "
        .. "&& mkdir .debug && mv app.debug .debug")
    end)

    it("are found in sections that zstd has compressed", function()
      check("-g", "objcopy --compress-debug-sections=zstd app")
    end)

    it("are left out, and the symbols kept, where a compressed section is damaged", function()
      local app = build(compiler, "-g -gz") .. "/app"
      local path = symbols.sampled(app, { helper_addresses(app)[1] })
      local offset = symbols.output({ "readelf", "-SW", app }):match("%.debug_info +%u+ +%x+ (%x+)")
      local bytes, at = support.read(app), tonumber(offset, 16) + 40
      support.write(app, bytes:sub(1, at) .. ("\255"):rep(32) .. bytes:sub(at + 33))
      assert.same({ "helper ??:0" }, ours(path))
    end)

    it("are found by build-id, with the binary or without", function()
      check("-g", STRIP .. BY_BUILD_ID .. " && mv app root/$PWD", true)
      check("-g", STRIP .. BY_BUILD_ID, true)
    end)

    it("are found after dwz has moved shared parts out", function()
      support.need_program("dwz")
      check("-gdwarf-4", "cp app twin && dwz -m shared.debug -M shared.debug app twin && test -s shared.debug")
      check("-gdwarf-4", "cp app twin && dwz -m shared.debug -M shared.debug app twin "
        .. "&& objcopy --compress-debug-sections=zstd shared.debug")
    end)

    it("are found in split DWARF", function()
      local whole = build(compiler, "-g") .. "/app"
      local expected = addr2line(whole, helper_addresses(whole))
      for _, version in ipairs({ 4, 5 }) do
        local split = symbols.build(FILES, ([[for file in main net/util db/util; do
          %s -O2 -gdwarf-%d -gsplit-dwarf -c $file.c -o $file.o; done; test -s db/util.dwo &&
          %s main.o net/util.o db/util.o -o app]]):format(compiler, version, compiler)) .. "/app"
        local path = symbols.sampled(split, helper_addresses(split))
        assert.same(expected, ours(path))
        support.must({ "objcopy", "--compress-debug-sections=zstd", split })
        assert.same(expected, ours(path))
      end
    end)

    it("are found with a .dwp package, whose inlined calls an older libdw does not read", function()
      support.need_program("dwp")
      local whole = build(compiler, "-gdwarf-4") .. "/app"
      local expected = symbols.output({ "addr2line", "-s", "-e", whole, ("%x"):format(helper_addresses(whole)[1]) })
      local folder = build(compiler, "-gdwarf-4 -gsplit-dwarf")
      support.must("dwp -e app && find . -name '*.dwo' -delete && test -s app.dwp", { cwd = folder })
      local frame = symbols.read(symbols.sampled(folder .. "/app", helper_addresses(folder .. "/app")))[1].frame
      assert.same({ "helper", expected:match("%S+") }, { frame.sym.name, frame.srcline })
    end)

    it("keep two static functions and two files of one name apart, and one header as one", function()
      local folder = build(compiler, "-g")
      local path = symbols.sampled(folder .. "/app", helper_addresses(folder .. "/app"))
      local function rows(key, ...)
        local labels = {}
        for i, row in ipairs(support.json({ "report", "-s", key, "-i", path, ... }).tables[1].rows) do
          labels[i] = row[key]
        end
        table.sort(labels)
        return labels
      end
      assert.same({ "helper (db/util.c)", "helper (net/util.c)" }, rows("sym"))
      assert.same({ "db/util.c", "net/util.c", "util.h" }, rows("srcfile"))
      local function files(filter)
        local found = {}
        for _, file in ipairs(rows("srcfile", filter, "-v")) do found[#found + 1] = file:match("%a+/util%.c$") end
        return found
      end
      for _, filter in ipairs({ "--symbols=helper (db/util.c)", "--where=sym=helper (db/*",
        "--where=sym=!helper (net/util.c)" }) do
        assert.same({ "db/util.c" }, files(filter))
      end
      assert.same({ "db/util.c" }, files("--where=srcfile=db/util.c"))
      local scripted = support.ok({ "script", "-F", "ip,sym", "-S", "helper (db/util.c)", "-i", path }).stdout
      local reported = support.json({ "report", "-s", "sym", "-S", "helper (db/util.c)", "-i", path }).tables[1].rows
      assert.same({ 1, reported[1].samples }, { #reported, select(2, scripted:gsub("helper", "")) })
      local separated = support.ok({ "report", "-t", "|", "-F", "sample,srcfile", "-i", path }).stdout
      for _, name in ipairs(rows("srcfile")) do assert.matches("|" .. name .. "\n", separated, 1, true) end
    end)

    it("are not those of a function that the linker discarded", function()
      -- Its lines stay in the table, from address 0 up to well past main.
      local source = "volatile int sink;\nvoid unused(void) {\n" .. ("sink++;\n"):rep(1000) .. "}\n"
        .. "int main(void) { return sink * sink * sink; }\n"
      local app = symbols.build({ ["a.c"] = source },
        compiler .. " -g -fPIE -pie -ffunction-sections -Wl,--gc-sections a.c -o app") .. "/app"
      local main, addresses, expected = symbols.listed(app).main, {}, {}
      for i = 1, main.size do addresses[i], expected[i] = main.address + i - 1, "main a.c:1004" end
      assert.same(expected, ours(symbols.sampled(app, addresses)))
    end)

    it("are absent from .gnu_debugdata, which still gives names", function()
      local folder = build(compiler, "")
      local addresses = helper_addresses(folder .. "/app")
      local path = symbols.sampled(folder .. "/app", { addresses[1], addresses[#addresses] })
      support.must(STRIP .. "xz app.debug && objcopy --add-section .gnu_debugdata=app.debug.xz app", { cwd = folder })
      assert.same({ "helper ??:0", "helper ??:0" }, ours(path))
      local samples = symbols.read(path)
      assert.are_not.equal(samples[1].frame.sym.origin, samples[2].frame.sym.origin)
    end)
  end)
end

describe("a debug file", function()
  it("of another build is not used", function()
    for _, flags in ipairs({ "-Wl,--build-id", "-Wl,--build-id=none" }) do
      local folder = symbols.build({ ["a.c"] = "int main(void) { return VALUE; }" },
        "gcc -g -DVALUE=1 a.c -o app " .. flags)
      local main = symbols.listed(folder .. "/app").main.address
      local path = symbols.sampled(folder .. "/app", { main })
      support.must(STRIP .. "objcopy --add-gnu-debuglink=app.debug app", { cwd = folder })
      assert.same({ "main a.c:1" }, ours(path))
      support.must("gcc -g -DVALUE=2 a.c -o app.debug " .. flags, { cwd = folder })
      -- With neither a build-id nor an inode, nothing says that the bounds in this file are the recorded ones.
      assert.same({ (flags:find("none") and "[unknown]" or ("app+0x%x"):format(main)) .. " ??:0" }, ours(path))
    end
  end)

  it("comes from debuginfod, but only if DEBUGINFOD_URLS is set", function()
    support.need_program("debuginfod")
    support.need_program("curl")
    local folder = build("gcc", "-g")
    local path = symbols.sampled(folder .. "/app", { helper_addresses(folder .. "/app")[1] })
    local id = symbols.build_id(folder .. "/app")
    support.must(STRIP .. "mkdir served && mv app app.debug served", { cwd = folder })
    -- The server listens on every address, so it gets a network of its own with only loopback.
    local isolated = "unshare --map-root-user --net"
    if support.run(isolated .. " ip link set lo up").status ~= 0 then support.skip("needs ip and namespaces") end
    support.write(folder .. "/run", [[
      ip link set lo up
      unset http_proxy HTTP_PROXY all_proxy ALL_PROXY
      debuginfod -d :memory: -p 8002 -F served 2>log & trap "kill -9 $!" EXIT
      for part in executable debuginfo; do
        until curl -sfo /dev/null "http://127.0.0.1:8002/buildid/$1/$part"; do sleep 0.05; done
      done
      "$2" script -F ip,sym,srcline -i "$3"
      echo ---
      DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache "$2" script -F ip,sym,srcline -i "$3"
    ]])
    local without, with = symbols.output(("%s bash run %s %s %s"):format(isolated, id, support.quote(support.program),
      support.quote(path)), folder):match("^(.*)%-%-%-(.*)$")
    assert.matches("[unknown]", without, 1, true)
    assert.matches("helper%s+util%.[ch]:%d", with)
  end)
end)
