-- Ctrl-C at any moment, and a disk that fills at any point, for each command that writes a file.
local perfdata = require("support.perfdata")
local recorder = require("support.recorder")
local support = require("support")

local input = perfdata.open(support.path("perf.data"))
for i = 1, 400 do input:comm({ comm = "the command numbered " .. i }):sample({ ip = i }) end
input = input:close()

local function is_whole_recording(path)
  local shown = support.xperf({ "report", "--stats", "-i", path })
  return shown.status == 0 and not (shown.stdout .. shown.stderr):find("unfinished")
end

-- The files of a folder, by name.
local function contents(folder)
  local files = {}
  for _, name in ipairs(require("xperf.core.system").list_folder(folder)) do
    files[name] = support.read(folder .. "/" .. name)
  end
  return files
end

describe("Ctrl-C", function()
  -- Runs xperf beside an earlier file "out", and interrupts it at a moment; -1 only counts the moments.
  local function interrupted(moment, arguments)
    local folder = support.folder({ out = "earlier" })
    local result = support.run({ support.workload("interrupt.c"), moment, support.program, unpack(arguments) },
      { cwd = folder, env = { ASAN_OPTIONS = "detect_leaks=0" }, seconds = 30 })
    if result.status == 77 then support.skip("needs ptrace") end
    local passed, status, idle, left = support.succeeded(result).stdout:match("(%d+) (%d+) (%d) (%d)\n$")
    assert.equal("0", left, "a process was left behind")
    return { passed = tonumber(passed), status = tonumber(status), idle = idle == "1", said = result.stderr,
      files = contents(folder), out = folder .. "/out" }
  end

  -- `count` moments spread over a run, and each of its last `last`, where the output is put in place.
  local function sweep(arguments, count, last, check)
    local total, moments = interrupted(-1, arguments).passed, {}
    for i = 1, count do moments[i] = math.floor(total * i / (count + 1)) end
    for i = 1, last do moments[count + i] = total - i end
    for _, moment in ipairs(moments) do check(interrupted(moment, arguments), "at moment " .. moment) end
  end

  -- The earlier file is in its place, or beside the new one.
  local function is_replaced(run, at)
    local replaced = run.files.out ~= "earlier"
    assert.same(replaced and { out = run.files.out, ["out.old"] = "earlier" } or { out = "earlier" }, run.files, at)
    return replaced
  end

  it("leaves record's earlier file, and a whole new one if it says so", function()
    support.need_events()
    sweep({ "record", "-e", "cpu-clock:u", "-o", "out", "true" }, 24, 0, function(run, at)
      if is_replaced(run, at) then
        assert.is_true(run.status == 0 or run.status == 130, at)
        assert.matches("wrote %d+ sample", run.said)
        assert.is_true(is_whole_recording(run.out), at)
      else
        assert.equal(130, run.status, at)
        assert.is_true(run.said == "" or run.said == "xperf record: interrupted before the recording began\n", run.said)
      end
    end)
  end)

  for command, event in pairs({ record = "cpu-clock:u", stat = "task-clock" }) do
    it("ends the command of " .. command .. ", or keeps it from starting, and is never a success", function()
      support.need_events()
      local step = math.floor(interrupted(-1, { command, "-e", event, "-o", "out", "true" }).passed / 24)
      for moment = step, math.huge, step do
        local run = interrupted(moment, { command, "-e", event, "-o", "out", "sleep", "1000" })
        assert.equal(130, run.status, "at moment " .. moment)
        is_replaced(run, "at moment " .. moment)
        if run.idle then break end
      end
    end)
  end

  it("leaves a report's earlier output or all of the new one, and nothing else", function()
    local arguments = { "report", "-q", "-s", "comm", "-i", input, "-o", "out" }
    local whole = interrupted(-1, arguments).files.out
    sweep(arguments, 4, 16, function(run, at)
      assert.same({ out = run.files.out == "earlier" and "earlier" or whole }, run.files, at)
      assert.is_true(run.status == 130 or run.status == 0 and run.files.out == whole, at)
    end)
  end)
end)

describe("a full disk", function()
  local disk = support.folder()

  before_each(function()
    if support.run("unshare --map-root-user --mount mount -t tmpfs none " .. disk).status ~= 0 then
      support.skip("needs to mount a tmpfs")
    end
  end)

  -- Runs xperf on a disk with an earlier file "out" and this many free pages.
  local function cramped(pages, words)
    local folder = support.folder()
    local result = support.run({ "unshare", "--map-root-user", "--mount", "sh", "-c", ([[
      mount -t tmpfs -o nr_blocks=%d none $DISK && cd $DISK && printf earlier >out || exit 99
      $X %s; status=$?; cp -r . $KEPT; exit $status]]):format(pages + 1, words) },
      { env = { X = support.program, DISK = disk, KEPT = folder, IN = input, W = recorder.workload() } })
    return result, contents(folder), folder .. "/out"
  end

  it("fails each command with the cause, and leaves only the earlier file", function()
    support.need_events()
    for words, pages in pairs({
      ["report -s comm -i $IN -o out"] = 1, ["report -s comm --format html -i $IN -o out"] = 1,
      ["report --format pprof -i $IN -o out"] = 0, ["diff -s comm --output out $IN $IN"] = 1,
      ["stat -e task-clock -o out true"] = 0, ["stat record -e task-clock -o out true"] = 0,
      ["record -e cpu-clock:u -o out touch ran"] = 0,
    }) do
      local result, files = cramped(pages, words)
      assert.is_true(result.status == 1 or result.status == 2, words)
      assert.matches("out: cannot write: No space left", result.stderr)
      assert.same({ out = "earlier" }, files, words)
    end
  end)

  it("stops a recording and its command, and what was written can be read", function()
    support.need_events()
    local result, files, out = cramped(16, "record -e faults:u -c 1 -o out $W touch 50000 sleep 999000")
    assert.equal(1, result.status)
    assert.matches("No space left.*can be read", result.stderr)
    assert.equal("earlier", files["out.old"])
    -- Under a quarter of the disk is the header, and a sample takes 40 bytes.
    assert.is_true(select(2, support.ok({ "script", "-i", out, "-F", "tid" }).stdout:gsub("\n", "")) > #files.out / 54)
  end)

  it("costs a recording only its names, if there is room for all else", function()
    support.need_events()
    -- One function's name is 128 KiB of noise, which no compression fits into the room that is left.
    local name = {}
    for i = 1, 2 ^ 17 do name[i] = string.char(math.random(97, 122)) end
    local source = support.file("long.c", ("char fresh[1 << 16]; void f%s(void) { fresh[1 << 15] = 1; }"
      .. "int main(void) { f%s(); }"):format(table.concat(name), table.concat(name)))
    support.must({ "gcc", "-o", source .. ".out", source })
    local result, _, out = cramped(12, "record -e faults:u -c 1 -o out " .. source .. ".out")
    assert.equal(0, result.status, result.stderr)
    assert.matches("names could not be stored.*No space left", result.stderr)
    assert.is_true(is_whole_recording(out))
  end)
end)
