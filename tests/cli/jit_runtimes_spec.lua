-- The frames of Java and Node. XPERF_TEST_JITS lists more `java` and `node` programs to try, between colons.
local recorder = require("support.recorder")
local support = require("support")
local symbols = require("support.symbols")

local WORKLOADS = support.root .. "/tests/workloads/runtimes/"
local RECORD = "$X record -g -e cpu-clock -F 3000 "
local HOT_LINE = 7

local programs = { "java", "node" }
for path in (os.getenv("XPERF_TEST_JITS") or ""):gmatch("[^:]+") do table.insert(programs, path) end

local classes
local function class_folder()
  support.need_program("javac")
  classes = classes or symbols.build({}, ("javac -J-XX:TieredStopAtLevel=1 -d . %sShares.java %sChurn.java")
    :format(WORKLOADS, WORKLOADS))
  return classes
end

local function record(script)
  support.need_root()
  local scene = recorder.must(script)
  return symbols.read(scene.data), scene
end

-- Root first, with a run of native frames as one "native".
local function outline(stack, language)
  local names = {}
  for i = #stack, 1, -1 do
    local name = stack[i].dso.language == language and stack[i].sym.name or "native"
    local is_interpreter = stack[i].sym.name == "Builtins_InterpreterEntryTrampoline"
    if not is_interpreter and (name ~= "native" or names[#names] ~= name) then names[#names + 1] = name end
  end
  return (table.concat(names, ";"):gsub("Shares%.", ""))
end

local function count_of(samples, language, pattern)
  local count = 0
  for _, sample in ipairs(samples) do
    sample.outline = sample.outline or outline(sample.stack, language)
    count = count + (sample.outline:find(pattern) and 1 or 0)
  end
  return count
end

local CHAINS = {
  java = { small = "^native;main;small", medium = ";main;medium", large = "forName0;native;Shares%$[^;]*;large" },
  node = { small = "%(top level%);small", medium = "%(top level%);medium", large = "%(top level%);native;large" },
}

local function assert_shares(samples, language)
  local counts, total = {}, 0
  for name, pattern in pairs(CHAINS[language]) do
    counts[name] = count_of(samples, language, pattern)
    total = total + counts[name]
  end
  assert.is_true(total > 300, total .. " samples")
  for name, share in pairs({ small = 20, medium = 30, large = 50 }) do
    assert.near(share, 100 * counts[name] / total, 3)
  end
  assert.is_true(count_of(samples, language, "burn") > 0.9 * total)
end

for _, program in ipairs(programs) do
  local language = program:match("[^/]*$")

  local function shares(options)
    support.need_program(program)
    if language == "node" then return ("%s %s %sshares.js 400000"):format(program, options or "", WORKLOADS) end
    local unit = options == "-Xint" and 10000 or 400000
    return ("%s %s -cp %s Shares %d"):format(program, options or "", class_folder(), unit)
  end

  local function hottest(scene, key)
    return support.json({ "report", "-s", key, "--no-children", "-i", scene.data }).tables[1].rows[1][key]
  end

  local function waiting(command)
    return record(([[
      mkfifo go; exec 7<>go; %s wait <go >ready & target=$!
      soon '[ -s ready ]'
      %s]]):format(shares(), command))
  end

  describe(program, function()
    it("has its functions' shares, with native frames between them", function()
      -- This collector puts no safepoint in the loop.
      local samples, scene = record(RECORD .. shares(language == "java" and "-XX:+UseSerialGC" or nil))
      assert_shares(samples, language)
      assert.equal(language, hottest(scene, "language"))
      assert.equal(language == "java" and "Shares.step" or "burn", hottest(scene, "sym"))
      if language ~= "java" then return end
      assert.matches("Shares.java:" .. HOT_LINE .. "$", hottest(scene, "srcline"))
      assert.matches("DebugNonSafepoints.*%-%-no%-tune%-runtimes", scene.stderr)
    end)

    it("has those shares when it is attached to", function()
      local samples, scene = waiting(RECORD .. "-p $target --control fd:8,9 & tell ping; echo >&7; wait $!")
      assert_shares(samples, language)
      assert.not_matches("DebugNonSafepoints", scene.stderr)
    end)

    it("has the frames of a thread that was already blocked", function()
      local samples = waiting("$X record --wall -g -p $target sleep 0.1; kill $target")
      local blocked = language == "java" and "^native;main;.*FileInputStream%.readBytes;native$" or ";readSync;native$"
      assert.is_true(count_of(samples, language, blocked) > 0)
    end)

    it("gives no stale name when functions come and go", function()
      support.need_program(program)
      local count = os.getenv("XPERF_TEST_JITS") and 100000 or 2500
      local words = language == "node" and WORKLOADS .. "churn.js"
        or ("-cp %s Churn %s"):format(class_folder(), classes)
      local samples = record(("%s%s %s %d"):format(RECORD, program, words, count))
      local called = language == "node" and { even = ";even_%d", odd = ";odd_%d" }
        or { even = ";Churn%$Even%.run", odd = ";Churn%$Odd%.run" }
      assert.is_true(count_of(samples, language, "even" .. called.even) > 0)
      assert.equal(0, count_of(samples, language, "even" .. called.odd))
      assert.equal(0, count_of(samples, language, "odd" .. called.even))
    end)

    if language == "node" then
      it("has modules, workers, recursion, and names in any alphabet", function()
        support.need_program(program)
        local samples = record(("%s%s --no-turbo-inlining %skinds.mjs"):format(RECORD, program, WORKLOADS))
        for _, pattern in ipairs({
          "%(top level%);.*Café;spin", "計算;spin", "inWorker;spin", "%(anonymous at %d+%);spin",
          "%(top level%);" .. ("deep;"):rep(21) .. "spin", "%(top level%);pbkdf2Sync;native$",
        }) do
          assert.is_true(count_of(samples, language, pattern) > 0, pattern)
        end
      end)
      return
    end

    it("has the shares and the hot line of interpreted methods, for an ordinary user and with no tuning", function()
      support.must({ "chmod", "-R", "a+rX", class_folder() })
      local scene = recorder.must(RECORD .. "--no-tune-runtimes " .. shares("-Xint"), { unprivileged = true })
      assert_shares(symbols.read(scene.data), language)
      assert.matches("Shares.java:" .. HOT_LINE .. "$", hottest(scene, "srcline"))
      assert.not_matches("DebugNonSafepoints", scene.stderr)
    end)
  end)
end
