-- What every command promises about faults and about a stranger's recording.
local perfdata = require("support.perfdata")
local recorder = require("support.recorder")
local support = require("support")

local ODD = "=a\27[2J\"<script>|\n\255,\194\155"

-- A folder that anyone can read, whose perf.data has hostile names and whose binaries are a FIFO and a device.
local folder = support.folder({
  ["hook.lua"] = 'local script = require("xperf").script {}\nlocal seen = require("xperf").hist { keys = { "comm" } }\n'
    .. 'script:on("*", function(sample) seen:add(sample.comm) end)\n'
    .. 'script:on_finish(function() seen:print() end)\nreturn script',
})
support.must({ "mkfifo", folder .. "/fifo" })
local strange = perfdata.open(folder .. "/perf.data", {
  sample = "ip tid time period callchain", events = { "event" .. ODD }, { "comm", comm = ODD },
  features = { hostname = ODD, os_release = ODD, cpu_description = ODD, command_line = { ODD } },
})
for i, path in ipairs({ "/" .. ODD, folder .. "/fifo", "/dev/zero/../null", "/dev/null" }) do
  strange:mmap2({ path = path, start = i * 0x1000, size = 0x1000, build_id = "abcd0" .. i })
  strange:sample({ ip = i * 0x1000, callchain = { "user", i * 0x1000, 0x1001 } })
end
strange:close()

local READERS = {
  "report --header -s comm,dso,sym,srcline", "report --format csv", "report --format json", "report --format markdown",
  "report --format html", "report --format folded", "report --format speedscope", "report --format firefox",
  "script --header --show-task-events --show-mmap-events", "script -s ./hook.lua", "diff perf.data perf.data",
}

local function in_folder(command, options)
  options = options or {}
  options.cwd, options.env = folder, { X = support.program, ASAN_OPTIONS = options.traced and "detect_leaks=0" or nil }
  return support.run(command, options)
end

describe("a stranger's recording", function()
  for _, command in ipairs(READERS) do
    it("has inert names for an ordinary user of " .. command, function()
      local result = in_folder('"$X" ' .. command, { unprivileged = true })
      assert.equal(0, result.status, result.stderr)
      assert.matches("%[2J", result.stdout)
      for _, live in ipairs({ "\27", "\255", "\194\155", '"<script>|\n' }) do
        assert.is_nil((result.stdout .. result.stderr):find(live, 1, true))
      end
    end)
  end

  it("makes no command run a program, use a socket, or open a FIFO, a device or code in this folder", function()
    support.need_program("strace")
    for _, command in ipairs({ "report -s sym,srcline", "script", "annotate", "diff perf.data perf.data" }) do
      local trace = support.path("trace")
      local result = in_folder(('strace -f -o %s -e trace=%%network,execve,open,openat "$X" %s'):format(trace, command),
        { traced = true })
      if result.stderr:find("ptrace") then support.skip("needs ptrace") end
      assert.equal(0, result.status, result.stderr)
      local calls = support.read(trace)
      assert.equal(1, select(2, calls:gsub("execve%(", "")))
      for _, call in ipairs({ "socket%(", '/fifo"', '"/dev/null"', '"[^/"][^"]*%.lua"', '"[^/"][^"]*%.so"' }) do
        assert.is_nil(calls:match(call), command)
      end
    end
  end)
end)

describe("every command", function()
  local PRINTERS = { "report", "report --format pprof", "script", "script -s ./hook.lua", "diff perf.data perf.data",
    "list sw", "check hook.lua", "--help" }

  it("fails with the cause on a full disk", function()
    for _, command in ipairs(PRINTERS) do
      local result = in_folder('"$X" ' .. command .. " >/dev/full")
      assert.is_true(result.status == 1 or result.status == 2, command)
      assert.matches("No space left", result.stderr)
      assert.not_matches("traceback", result.stderr)
    end
  end)

  it("ends quietly on a closed pipe", function()
    for _, command in ipairs(PRINTERS) do
      local result = in_folder('exec 3> >(:); wait $!; "$X" ' .. command .. " >&3")
      assert.equal(0, result.status, command)
      assert.not_matches("pipe", result.stderr)
    end
  end)

  it("does not let a closed pipe pass a failure off as success", function()
    support.need_events()
    for command, status in pairs({
      ["report --strict"] = 141, ["stat -e cs false"] = 141, ["script -s faults -- false"] = 141,
      ["check hook.lua missing.lua"] = 1,
    }) do
      assert.equal(status, in_folder('exec 3> >(:); wait $!; "$X" ' .. command .. " >&3 2>&3").status, command)
    end
  end)

  it("prints over no recording", function()
    local bytes = support.read(folder .. "/perf.data")
    for _, command in ipairs({ "report -o perf.data", "report --format html -o perf.data", "annotate -o perf.data",
      "diff perf.data perf.data --output perf.data", "stat --append -o perf.data true" }) do
      assert.matches("perf.data is a recording", in_folder('"$X" ' .. command).stderr)
    end
    assert.equal(bytes, support.read(folder .. "/perf.data"))
  end)

  it("keeps the earlier output when it fails --strict", function()
    for _, command in ipairs({ "report -o", "report -t, -o", "diff perf.data perf.data --output" }) do
      local path = support.file("out", "earlier")
      assert.equal(1, in_folder(('"$X" %s %s --strict'):format(command, path)).status)
      assert.equal("earlier", support.read(path .. ".old"))
    end
  end)

  it("follows no link to a folder that another user left in a shared one", function()
    support.need_root()
    local shared = support.folder({ ["mine/out"] = "earlier" })
    support.must("chmod 1777 . && ln -s mine link && chown -h 12345 link", { cwd = shared })
    assert.matches("link that another user made", in_folder('"$X" report -o ' .. shared .. "/link/out").stderr)
    assert.equal("earlier", support.read(shared .. "/mine/out"))
  end)

  it("writes into no FIFO that another user left in a shared folder", function()
    support.need_root()
    local shared = support.folder()
    support.must("chmod 1777 . && mkfifo out && chown 12345 out", { cwd = shared })
    assert.matches("belongs to another user", in_folder('"$X" report -o ' .. shared .. "/out").stderr)
  end)

  it("keeps an earlier output when it fails", function()
    support.need_events()
    for _, command in ipairs({
      'report -o "$O"', 'report --format html -o "$O"', 'report --format pprof -o "$O"', 'stat -o "$O" true',
      'diff --output "$O" perf.data perf.data', 'stat record -o "$O" true 2>/dev/null', 'record -o "$O" true',
    }) do
      local earlier = support.file("earlier", "kept")
      -- A limit on the size of files fails as a full disk does. The pipe spares the message.
      local result = in_folder(('O=%s; (ulimit -f 0; "$X" %s) 2>&1 | cat'):format(earlier, command))
      assert.are_not.equal(0, result.status, command)
      assert.same({ "kept", "earlier\n" },
        { support.read(earlier), support.must({ "ls", "-A", earlier:match("^(.*)/") }).stdout }, command)
    end
  end)
end)

describe("a long reading", function()
  local long = perfdata.open(support.path("perf.data"))
  for _ = 1, 20000 do long:sample({ ip = 1 }) end
  -- The output is far larger than a pipe, so xperf waits for the reader with input still to go.
  local START = ('cp %s perf.data; mkfifo out; set -m; "$X" script >out & exec 3<out; read -r -u 3; ')
    :format(long:close())

  -- A cut inside the last page leaves zeros there, and raises no signal.
  for _, size in ipairs({ "0", "$(( ($(stat -c %s perf.data) - 8192) / 4096 * 4096 + 8 ))" }) do
    it("says so when its file is truncated meanwhile to " .. size, function()
      local result = recorder.scene(START .. "truncate -s " .. size .. " perf.data; cat <&3 >/dev/null; wait $!")
      assert.equal(1, result.status)
      assert.matches("truncated", result.stderr)
    end)
  end

  it("ends on Ctrl-C, although its reader has stalled", function()
    assert.equal(130, recorder.scene(START .. "kill -INT $!; wait $!").status)
  end)
end)
