-- The frames of Python, Ruby and PHP. XPERF_TEST_RUNTIMES lists more interpreters to try, between colons.
local recorder = require("support.recorder")
local support = require("support")
local symbols = require("support.symbols")

local WORKLOADS = support.root .. "/tests/workloads/runtimes/"
local EXTENSIONS = { python = "py", ruby = "rb", php = "php" }
local HOT_LINE, PYTHON = 10, "/usr/bin/python3"

local interpreters = { PYTHON, "/usr/bin/ruby", "/usr/bin/php" }
for path in (os.getenv("XPERF_TEST_RUNTIMES") or ""):gmatch("[^:]+") do table.insert(interpreters, path) end

local function language_of(interpreter)
  return interpreter:match("(%a+)[^/]*$")
end

local function record(script, options)
  support.need_root()
  local scene = recorder.must(script, options)
  return symbols.read(scene.data), scene
end

local function launched(interpreter, words)
  support.need_program(interpreter)
  return record(("$X record -g -e cpu-clock -F 2000 %s %s%s"):format(interpreter, WORKLOADS, words))
end

-- A stack's frames of one language, root first.
local function own_frames(stack, language)
  local names = {}
  for i = #stack, 1, -1 do
    if stack[i].dso.language == language then names[#names + 1] = stack[i].sym.name end
  end
  return table.concat(names, ";")
end

local function count_of(samples, language, pattern)
  local count = 0
  for _, sample in ipairs(samples) do count = count + (own_frames(sample.stack, language):find(pattern) and 1 or 0) end
  return count
end

local function assert_shares(samples, language)
  local counts, total = {}, 0
  for _, name in ipairs({ "small", "medium", "large" }) do
    counts[name] = count_of(samples, language, name .. ";burn")
    total = total + counts[name]
  end
  assert.is_true(total > 300, total .. " samples")
  for name, share in pairs({ small = 20, medium = 30, large = 50 }) do
    assert.near(share, 100 * counts[name] / total, 3)
  end
end

for _, interpreter in ipairs(interpreters) do
  local language = language_of(interpreter)
  local program = "shares." .. EXTENSIONS[language]

  describe(interpreter, function()
    it("has its functions' shares and the hot line, with native frames between them", function()
      local samples, scene = launched(interpreter, program .. " 0.3")
      assert_shares(samples, language)
      for _, sample in ipairs(symbols.matching(samples, ";large;burn;")) do
        local stack = sample.stack
        for i = 1, #stack - 1 do
          -- The block that calls it in Ruby is what C called.
          local caller = stack[i].sym.name == "large" and stack[language == "ruby" and i + 2 or i + 1]
          if caller then assert.equal("native", caller.dso.language, tostring(stack)) end
        end
        assert.is_false(stack.cut)
      end
      local rows = support.json({ "report", "-s", "srcline", "--no-children", "--transform", "own-language", "-i",
        scene.data }).tables[1].rows
      assert.matches(("%s:%d$"):format(program, HOT_LINE), rows[1].srcline)
    end)

    it("has those shares when it is attached to", function()
      support.need_program(interpreter)
      assert_shares(record(([[
        mkfifo go; exec 7<>go; %s %s%s 0.3 wait <go >ready & target=$!
        soon '[ -s ready ]'
        $X record -g -e cpu-clock -F 2000 -p $target --control fd:8,9 & tell ping; echo >&7; wait $!]])
        :format(interpreter, WORKLOADS, program)), language)
    end)

    if language ~= "python" then return end

    it("has threads, forks, subprocesses, generators, coroutines, constructors and extensions", function()
      local samples = launched(interpreter, "kinds.py kinds")
      for _, pattern in ipairs({
        "_bootstrap;.*run;in_thread;burn$", "^<module>;kinds;.*run;in_child;burn$", "^<module>;burn$",
        "^<module>;kinds;generator;burn$", "^<module>;kinds;run;.*;coroutine;burn$",
        "^<module>;kinds;[^;]*__init__;burn$", "^<module>;kinds;圧縮$",
        "^<module>;kinds;" .. ("recurse;"):rep(500) .. "burn$",
      }) do
        assert.is_true(count_of(samples, "python", pattern) >= 20, pattern:sub(1, 60))
      end
      assert.is_true(#symbols.matching(samples, ";圧縮;.*deflate") >= 20)
    end)
  end)
end

describe("Python's frames", function()
  it("have the right names, though each function takes the memory of the one before", function()
    local samples, pairs_seen = launched(PYTHON, "kinds.py churn 10000"), 0
    for _, sample in ipairs(samples) do
      local outer, inner = own_frames(sample.stack, "python"):match("outer_(%d+);inner_(%d+)$")
      pairs_seen = pairs_seen + (outer and 1 or 0)
      assert.equal(outer, inner)
      for _, frame in ipairs(sample.stack) do
        local number = frame.sym.name:match("^%a+er_(%d+)$")
        if number then assert.equal("file_" .. number, frame.file) end
      end
    end
    assert.is_true(pairs_seen >= 5)
  end)

  it("travel in flight recordings, series and pipes, which perf reads", function()
    support.need_root()
    local command = ("-g -e cpu-clock -F 1000 %s %sshares.py 0.25"):format(PYTHON, WORKLOADS)
    local scene = recorder.must(([[
      $X record --overwrite -m 32K -o flight.data %s >&2
      $X record --switch-output=100ms -o series %s >&2
      $X record -z -o - %s >piped.data; ls series.*]]):format(command, command, command))
    local named = 0
    for _, name in ipairs({ "flight.data", "piped.data", unpack(support.lines(scene.stdout)) }) do
      local samples = symbols.read(scene.folder .. "/" .. name)
      named = named + (count_of(samples, "python", "^<module>;main;.*burn$") > 0 and 1 or 0)
      assert.equal(0, #symbols.matching(samples, "%[unknown%];_PyEval_EvalFrameDefault"), name)
      for _, perf in ipairs(support.perfs()) do
        assert.equal(#samples, #recorder.lines(scene.folder .. "/" .. name, "tid", perf, "-G"))
      end
    end
    assert.is_true(named >= 4)
  end)

  it("are read in a container, from a copy of the interpreter by another name", function()
    if support.run("unshare -mpf true").status ~= 0 then support.skip("needs namespaces") end
    local inside = ("mount -t tmpfs none /mnt; cp %s /mnt/app; PYTHONHOME=/usr /mnt/app %sshares.py 0.3; true")
      :format(PYTHON, WORKLOADS)
    assert_shares(record("$X record -g -e cpu-clock -F 2000 unshare -mpf sh -c " .. support.quote(inside)), "python")
  end)

  it("are the key `language`, and show live and at tracepoints", function()
    support.need_tracepoints()
    local samples, scene = record(("$X record -g -e syscalls:sys_enter_clock_gettime %s %sshares.py 0.1")
      :format(PYTHON, WORKLOADS))
    assert.is_true(count_of(samples, "python", "^<module>;main;large;burn$") >= 10)
    local languages = {}
    for _, row in ipairs(support.json({ "report", "-s", "language", "-i", scene.data }).tables[1].rows) do
      languages[row.language] = row.children
    end
    assert.is_true(languages.python > 90 and languages.native > 90)
    local shown = support.ok({ "top", "--stdio", "-g", "-d", "100", "--transform", "own-language", "--", PYTHON,
      WORKLOADS .. "shares.py", "0.2" }).stdout
    assert.matches("%[python%] +%[%.%] burn", shown)
  end)

  it("are missing without BPF, with a note that names the cure", function()
    local scene = recorder.must(("$X record -g %s %sshares.py 0.1"):format(PYTHON, WORKLOADS), { unprivileged = true })
    assert.matches("python code has only native frames.*sudo", scene.stderr)
  end)
end)

describe("a runtime module", function()
  local function with_module(describe)
    local site = support.folder({ ["runtimes/mine.lua"] =
      'return require("xperf").runtime {\n exports = "_PyRuntime",\n describe = ' .. describe .. "\n}" })
    return record(("XPERF_PATH=%s $X record -g -e cpu-clock %s %sshares.py 0.1"):format(site, PYTHON, WORKLOADS))
  end

  it("from the manual's guide reads its interpreter", function()
    local guide = support.read(support.root .. "/docs/runtimes.md"):match("```lua\n(.-)```")
    local samples = record(("XPERF_PATH=%s $X record -g -e cpu-clock %s"):format(
      support.folder({ ["runtimes/toy.lua"] = guide }), support.workload("runtimes/toy.c", "-O0 -rdynamic")))
    local found = symbols.matching(samples, ";main;main;toy_run;call_back;work;toy_run$")
    assert.is_true(#found > #samples / 2)
    assert.equal("a.toy:7", found[1].stack[2].srcline)
  end)

  it("that does not know a version has its reason noted", function()
    assert.matches("python3[%d.]* has only native frames: too new",
      select(2, with_module('function() return nil, "too new" end')).stderr)
  end)

  it("has its errors noted with their line, and the recording goes on", function()
    local _, scene = with_module("function() return { walk = function(w)\n w:read(nil) end, name = print } end")
    assert.matches("mine.lua:4: a walk works on whole numbers", scene.stderr)
    local samples
    samples, scene = with_module("function() return { walk = function(w) w:number(1) w:frame() end,\n"
      .. " name = function() error('no') end } end")
    assert.matches("mine.lua:4: no", scene.stderr)
    assert.is_true(count_of(samples, "mine", "^%[unknown%]$") > 50)
  end)

  it("cannot make a walk run for ever", function()
    local samples = with_module("function() return { name = function() return 'again' end,\n"
      .. " walk = function(w) w:loop_while(0, '==', 0, function() w:number(1) w:frame() end) end } end")
    local endless = symbols.matching(samples, "again;again")
    assert.is_true(#endless > 10)
    for _, sample in ipairs(endless) do assert.is_true(sample.stack.cut) end
  end)
end)
