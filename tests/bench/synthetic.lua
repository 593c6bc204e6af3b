-- Made-up inputs, for shapes that no program here gives. Each maker takes a path and a scale.
local perfdata = require("support.perfdata")
local support = require("support")

local synthetic = {}

local BASE, FUNCTION_SIZE, CGROUPS = 0x10000000, 16, 8

local function scaled(count, scale) return math.max(math.floor(count * scale + 0.5), 1) end

-- `count` of one thing, and some samples for each.
function synthetic.many(thing, count, samples)
  return function(path, scale)
    local function amount(name) return name == thing and scaled(count, scale) or 1 end
    local events = {}
    for i = 1, amount("events") do events[i] = { name = "r" .. ("%x"):format(i), config = i } end
    local writer = perfdata.open(path, { events = events })
    for i = 1, amount("threads") do
      writer:fork({ pid = 100, tid = 100 + i }):comm({ pid = 100, tid = 100 + i, comm = "t" .. i })
    end
    for i = 1, amount("mappings") do writer:mmap({ start = 4096 * i, size = 4096, path = ("/no/%d.so"):format(i) }) end
    for i = 1, samples * amount(thing) do
      writer:sample({ pid = 100, tid = 101 + i % amount("threads"), ip = 4096 * (1 + i % amount("mappings")),
        event = 1 + i % amount("events") })
    end
    writer:close()
  end
end

function synthetic.metrics(count)
  return function(path, scale)
    local lines = {}
    for i = 1, scaled(count, scale) do
      lines[i] = ("m%d: { formula: faults + %d, events: { faults: page-faults } }\n"):format(i, i)
    end
    support.write(path, table.concat(lines))
  end
end

-- A library of `count` small functions.
function synthetic.functions(count)
  return function(path, scale)
    local lines = {}
    for i = 1, scaled(count, scale) do
      lines[i] = (".type f%d,STT_FUNC\nf%d: .skip %d\n.size f%d,%d\n"):format(i, i, FUNCTION_SIZE, i, FUNCTION_SIZE)
    end
    support.must({ "gcc", "-shared", "-nostdlib", "-o", path, support.file("functions.s", table.concat(lines)) })
  end
end

-- A library of `count` copies of one C++ unit, each with its own debug information.
function synthetic.templates(count)
  return function(path, scale)
    support.must(("g++ -O2 -g -fPIC -r -Wl,--force-group-allocation -fno-gnu-unique %s -o unit.o"
      .. " && objcopy -w -L '*' unit.o && g++ -shared -o %s %s"):format(
      support.quote(support.root .. "/tests/bench/programs/templates.cc"), support.quote(path),
      ("unit.o "):rep(scaled(count, scale))), { seconds = 300 })
  end
end

-- A program whose function `huge` has `count` lines.
function synthetic.huge_function(count)
  return function(path, scale)
    local lines = { "volatile long sum;\nvoid huge(void) {" }
    for i = 1, scaled(count, scale) do lines[i + 1] = ("if (sum & 3) sum += %d;"):format(4 * i) end
    lines[#lines + 1] = "}\nint main(void) { for (int i = 0; i < 6000; i++) sum = 1, huge(); }"
    support.must({ "gcc", "-O0", "-g", support.write(path .. ".c", table.concat(lines, "\n")), "-o", path })
  end
end

local function text_section(library)
  local offset, size = support.must({ "readelf", "-SW", library }).stdout:match("%.text +%u+ +%x+ (%x+) (%x+)")
  return tonumber(offset, 16), tonumber(size, 16)
end

-- `count` samples in an input library. `fill(place, i)` gives the fields of one; `place(n)` is the nth address.
-- The process has that many `threads`, of which all but the first share a name.
function synthetic.samples_in(library, count, event, fill, threads)
  return function(path, scale, path_of)
    local file = path_of(library)
    local offset, size = text_section(file)
    local function place(n) return BASE + offset + n * FUNCTION_SIZE % size end
    local writer = perfdata.open(path, { events = { event } })
    writer:comm({ comm = "app" }):mmap({ start = BASE, size = offset + size, path = file })
    for i = 1, (threads or 1) - 1 do writer:comm({ pid = 100, tid = 100 + i, comm = "worker" }) end
    for id = 1, event.sample and event.sample:find("cgroup") and CGROUPS or 0 do
      writer:cgroup({ cgroup = id, path = "/service-" .. id })
    end
    math.randomseed(1)
    for i = 1, scaled(count, scale) do
      writer:sample(fill(place, i))
      if i % 10000 == 0 then writer:finished_round() end
    end
    writer:close()
  end
end

function synthetic.in_turn(place, i) return { ip = place(i) } end

function synthetic.anywhere(place) return { ip = place(math.random(1e7)) } end

function synthetic.random_stack(place)
  local chain = { "user" }
  for depth = 1, 40 do chain[depth + 1] = place(4 * depth + math.random(0, 3)) + 4 end
  return { ip = chain[2], callchain = chain }
end

function synthetic.branches(place)
  local branches, at = {}, math.random(0, 900)
  for i = 1, 16 do
    local missed = math.random(20) == 1
    branches[i] = { from = place(at + 17 - i) + 8, to = place(at + 18 - i), cycles = math.random(40), mispred = missed,
      predicted = not missed, in_tx = math.random(50) == 1, abort = math.random(100) == 1 }
  end
  return { ip = branches[1].to, branches = branches }
end

-- A `data_src` of this operation and level that hit, with these bits for the snoop, the lock and the TLB.
local function source(operation, level, snoop, lock, tlb)
  local HIT = 2
  return operation + (level + HIT) * 2 ^ 5 + snoop * 2 ^ 19 + lock * 2 ^ 24 + (tlb + HIT) * 2 ^ 26
end

local LOAD, STORE, L1, L2, RAM = 2, 4, 0x8, 0x20, 0x80
local SOURCES = { source(LOAD, L1, 2, 0, 8), source(LOAD, L2, 4, 0, 8), source(STORE, RAM, 8, 2, 16) }

function synthetic.access(place)
  local datum = math.random(0, 9)
  return {
    ip = place(math.random(0, 900)), addr = place(datum), phys_addr = 4096 + 64 * datum, cpu = math.random(0, 1),
    weights = { math.random(20), math.random(5), math.random(3) }, data_src = SOURCES[datum % #SOURCES + 1],
    cgroup = math.random(CGROUPS),
  }
end

-- Eight threads at 64 cache lines, where one access in three is a HITM.
function synthetic.shared_access(place, i)
  local HITM, L3, word = 16, 0x40, math.random(0, 511)
  return {
    pid = 100, tid = 100 + word % 8, ip = place(word % 32), addr = 0x7000000 + 8 * word, weight = math.random(300),
    data_src = i % 3 == 0 and source(LOAD, L3, HITM, 0, 8) or SOURCES[i % 2 * 2 + 1],
  }
end

-- A service whose threads take turns on eight CPUs, in 20,000 stacks, of which some are far commoner than others.
function synthetic.service(samples, threads, deepest)
  return function(path, scale, path_of)
    local stacks = {}
    local function fill(place, i)
      for number = #stacks + 1, 20000 do
        local chain, callee = {}, 1
        for _ = 1, math.random(math.ceil(deepest / 4), deepest) do
          callee = (callee * 31 + math.floor(math.random() ^ 3 * 4)) % 10000
          table.insert(chain, 1, place(callee) + 4)
        end
        stacks[number] = { "user", unpack(chain) }
      end
      local chain = stacks[math.ceil(math.random() ^ 3 * #stacks + 1e-9)] or stacks[1]
      return {
        pid = 100, tid = 100 + i % threads, time = 31250 * i, period = 250000, ip = chain[2], callchain = chain,
      }
    end
    local event = { name = "cpu-clock", sample = "ip tid time period callchain" }
    synthetic.samples_in("thousands.so", samples, event, fill, threads)(path, scale, path_of)
  end
end

-- A JIT that has put `count` functions in turn on one address, inside an older and larger one. The samples fall on
-- the last of them and just beyond it, evenly.
function synthetic.piled(count)
  return function(path, scale)
    local NO_SUCH_PROCESS, SIZE = 2 ^ 22, 2 ^ 20
    local entries, lines = scaled(count, scale), { ("%x %x around\n"):format(BASE, SIZE) }
    for i = 1, entries do
      lines[i + 1] = ("%x %x %s\n"):format(BASE + 16, SIZE / 2, i < entries and "f" .. i or "last")
    end
    local pid = NO_SUCH_PROCESS + entries
    for _, folder in ipairs({ path:match("^(.*)/"), "/tmp" }) do
      support.write(("%s/perf-%d.map"):format(folder, pid), table.concat(lines))
    end
    local writer = perfdata.open(path, {})
    writer:comm({ pid = pid, comm = "jit" }):mmap({ pid = pid, start = BASE, size = SIZE, path = "//anon" })
    for i = 1, scaled(2 * count, scale) do
      local ip = BASE + 16 + i % 50000
      writer:sample({ pid = pid, ip = ip }):sample({ pid = pid, ip = ip + SIZE / 2 })
    end
    writer:close()
  end
end

return synthetic
