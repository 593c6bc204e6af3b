local perfdata = require("support.perfdata")
local support = require("support")
local symbols = require("support.symbols")

local HOSTILE = "a\27]0;x\7\27[2J\255"
local recording

-- 100 samples of cycles: divide under main 60 and under outer 10, multiply under outer 20, and 10 in no mapping.
local function made_up()
  if recording then return recording end
  local program = support.workload("browsed.c")
  local mapping, shift = symbols.mapping(program)
  local listed = symbols.listed(program)
  local function at(name) return shift + listed[name].address end
  local description = {
    events = { "cycles", "faults" }, sample = "ip tid time period callchain",
    { "comm", comm = "first" }, mapping,
    { "comm", pid = 100, tid = 101, comm = "second" }, { "comm", pid = 100, tid = 102, comm = HOSTILE },
  }
  local function add(count, tid, leaf, caller, event)
    local chain = { "user", leaf, at(caller) + 1 }
    for _ = 1, count do
      table.insert(description,
        { "sample", pid = 100, tid = tid, ip = leaf, period = 1, callchain = chain, event = event })
    end
  end
  add(60, 100, at("divide"), "main")
  add(10, 101, at("divide"), "outer")
  add(20, 101, at("multiply"), "outer")
  add(10, 102, 0x10, "main")
  add(7, 100, at("multiply"), "main", "faults")
  recording = perfdata.write(support.path("perf.data"), description)
  return recording
end

describe("the browser", function()
  local terminal

  local function browse(flags, prefix)
    terminal = terminal or require("support.terminal")()
    terminal:run(("%s xperf report -i %s %s"):format(prefix or "", made_up(), flags or ""))
    return terminal:expect("cycles: 100 samples.*q quit")
  end

  after_each(function()
    if terminal then terminal:close() end
    terminal = nil
  end)

  it("shows rows and notes, keeps names inert, and lists its keys", function()
    local screen = browse()
    assert.matches("60.00%% +60.00%% +first +browsed +%[%.%] divide", screen)
    assert.matches("a\\x1b%]0;x", screen)
    assert.matches("\nnote[^\n]*10.0%% is in unnamed code", screen)
    terminal:press("!"):expect("Notes on quality.*those%s+addresses")
    terminal:press("q", "?"):expect("Keys.*Annotate this function")
    terminal:press("q", "q")
    assert.equal(0, terminal:ended())
  end)

  it("opens and closes callees and callers", function()
    browse("-s sym")
    terminal:press("/", "OUTER", "Enter", "Enter")
      :expect("%- +30.00%%[^\n]*outer\n +20.00%% multiply\n +10.00%% divide\n")
    terminal:press("Left"):expect("multiply", true)
    terminal:press("Escape"):expect("multiply")
    terminal:press("/", "divide", "Enter", "r", "e"):expect("%[callers%].*divide\n +60.00%% main\n +10.00%% outer\n")
    terminal:press("C"):expect("60.00%% main", true)
  end)

  it("zooms by what the rows are not grouped by, and back", function()
    browse("-s sym --no-children")
    terminal:press("t"):expect("which thread.*85.71%% +100:first\n +14.29%% +101:second")
    terminal:press("Down", "Enter")
      :expect("%[thread 101:second%].*20.00%% +%[%.%] multiply\n%+ +10.00%% +%[%.%] divide\n\n.*q quit")
    terminal:press("t"):expect("70.00%% +%[%.%] divide")
    terminal:press("d"):expect("%[%.%] %[unknown%]", true)
    terminal:press("c", "Enter"):expect("%[object browsed%] %[command first%].*60.00%% +%[%.%] divide\n\n")
    terminal:press("Left", "Left"):expect("%[%.%] %[unknown%]")
  end)

  it("zooms by what they are grouped by", function()
    browse("-s comm,sym")
    terminal:press("/", "outer", "Enter", "c", "Escape")
      :expect("%[command second%] %[callees%].*Symbol\n[^\n]*30.00%%[^\n]*outer\n[^\n]*multiply\n[^\n]*divide\n\n")
    terminal:press("r", "c", "Home", "Enter"):expect("^%[1/2%] %[callers%].*first +%[%.%] divide\n +main\n")
  end)

  it("switches event, keys and layout, and says why a layout does not fit", function()
    local site = support.folder({ ["layouts/aaa.yaml"] = "group_by: [tid]\ncolumns: [samples]\n" })
    browse("", "XPERF_PATH=" .. site)
    terminal:press("Tab"):expect("faults: 7 samples")
    terminal:press("BTab", "/", "divide", "Enter", "s", "comm", "Enter"):expect("30.00%% +second\n")
    terminal:press("s", "comn", "Enter"):expect("30.00%% +second\n.*'comn'")
    terminal:press("l", "Enter"):expect("Samples +Tid\n +60 +100\n +30 +101\n")
  end)

  it("annotates the selected function with the samples of its row", function()
    browse("--no-children")
    local screen = terminal:press("a"):expect("divide in browsed: 60.00%% of cycles, 60 samples.*q back")
    assert.matches("100.00%% +%+0x0 ", screen)
    assert.matches("// the division", screen)
    terminal:press("s"):expect("the division", true)
    terminal:press("l"):expect("Line +Source\n *100.00%% +browsed.c:%d+ ")
    terminal:press("Enter"):expect("Offset +Instruction")
    terminal:press("q", "End", "/", "unknown", "Enter", "a"):expect("has no symbol")
  end)

  it("annotates the samples of every recording, a build at a time", function()
    local rebuilt = support.workload("browsed.c", "-O0")
    local mapping, shift = symbols.mapping(rebuilt)
    local copy = support.folder() .. "/browsed"
    support.must({ "cp", rebuilt, copy })
    mapping.path = copy
    local other = perfdata.write(support.path("perf.data"), {
      events = { "cycles" }, sample = "ip tid time period", mapping,
      { "sample", ip = shift + symbols.listed(rebuilt).divide.address, period = 50 },
    })
    terminal = require("support.terminal")()
    terminal:run(("xperf report -i %s -i %s -s sym --no-children"):format(made_up(), made_up()))
    terminal:expect("70.00%% +%[%.%] divide")
    terminal:press("a"):expect("divide in browsed: 70.00%% of cycles, 140 samples")
    terminal:press("q", "q")
    assert.equal(0, terminal:ended())
    terminal:run(("xperf report -i %s -i %s -i %s -s sym --no-children"):format(other, made_up(), made_up()))
    terminal:expect("76.00%% +%[%.%] divide")
    terminal:press("a"):expect("which build of divide.* 56.00%% [^\n]*\n +20.00%% ")
    terminal:press("Down", "Enter"):expect("divide in browsed: 20.00%% of cycles, 1 samples")
    terminal:press("q", "x", "/", "outer", "Enter", "a"):expect("outer in browsed: 0.00%% of cycles, 0 samples.*%+0x0 ")
  end)

  it("annotates with shares of what the report's shares are of", function()
    terminal = require("support.terminal")()
    terminal:run(("xperf report -i %s --no-children -S divide --percentage relative --percent-type global-period")
      :format(made_up()))
    terminal:expect("85.71%% +first")
    terminal:press("a"):expect("divide in browsed: 85.71%% of cycles, 60 samples.*85.71%% +%+0x0 ")
  end)

  it("keeps the rows above those that a search finds in a hierarchy", function()
    browse("-H -s comm,sym -g none")
    terminal:press("/", "divide", "Enter")
      :expect("Symbol\n *60.00%% +first\n[^\n]*divide\n *30.00%% +second\n *10.00%%[^\n]*divide\n\n")
  end)

  it("annotates as the flags of annotate say", function()
    browse("--no-children --no-source --asm-raw -M intel --percent-type global-hits --prefix /none --prefix-strip 1")
    local screen = terminal:press("a"):expect("divide in browsed.*q back")
    assert.matches("60.00%% +%+0x0 +%x%x ", screen)
    assert.not_matches("the division", screen)
    assert.not_matches("%%[re]%ax", screen)
    terminal:press("s"):expect("browsed.c:%d+")
  end)

  it("follows a resize, down to a sliver", function()
    browse()
    terminal:tmux("resize-window", "-x", 200, "-y", 50)
    terminal:expect("q quit" .. (" "):rep(120) .. " *1/%d+\n$")
    terminal:tmux("resize-window", "-x", 3, "-y", 2)
    terminal:expect("^%[1/\n")
    terminal:press("E", "End")
    terminal:tmux("resize-window", "-x", 80, "-y", 24)
    terminal:expect("Shared Object.*q quit")
  end)

  it("has colours unless NO_COLOR is set", function()
    browse()
    assert.matches("\27%[31m", terminal:screen(true))
    terminal:press("q"):ended()
    browse("", "NO_COLOR=1")
    assert.not_matches("\27%[3[0-7]m", terminal:screen(true))
  end)

  it("restores the terminal after Ctrl-C, signals, and an error in a layout", function()
    browse()
    assert.equal(130, terminal:press("C-c"):ended())
    local pid_file = support.path("pid")
    for name, status in pairs({ TERM = 143, QUIT = 131 }) do
      browse("", ("sh -c 'echo $$ >%s; exec \"$@\"' -"):format(pid_file))
      support.must(("kill -%s $(cat %s)"):format(name, pid_file))
      assert.equal(status, terminal:ended())
    end
    local layout = support.file("faulty.lua", [[return { group_by = { "sym" }, columns = {
      { name = "samples", render = function(count) return count == 7 and error("seven") or nil end } } }]])
    browse("--layout " .. layout)
    assert.equal(1, terminal:press("Tab"):ended())
    assert.matches("seven", terminal:tmux("capture-pane", "-pJ"))
  end)

  it("gives the terminal back for Ctrl-Z, and takes it again", function()
    browse()
    assert.equal(148, terminal:press("C-z"):ended())
    terminal:run("fg"):expect("q quit")
    terminal:press("Tab"):expect("faults: 7 samples")
    assert.equal(0, terminal:press("q"):ended())
  end)

  it("takes keys while the recording comes from a pipe", function()
    terminal = require("support.terminal")()
    local piped = perfdata.write(support.path("pipe"), { pipe = true, { "sample", ip = 1 } })
    terminal:run(("cat %s | xperf report"):format(piped)):expect("q quit")
    terminal:press("s", "comm", "Enter"):expect("cannot be read again")
  end)

  it("stays away with --stdio, other formats and dumb or unknown terminals", function()
    terminal = require("support.terminal")()
    for _, command in ipairs({
      "xperf report --stdio", "xperf report --format csv", "TERM=dumb xperf report", "TERM=unheard-of xperf report",
    }) do
      assert.equal(0, terminal:run(("PAGER=cat %s -g none -i %s"):format(command, made_up())):ended())
      terminal:press("clear", "Enter"):expect("status", true)
    end
    assert.matches("needs a terminal", support.xperf({ "report", "--tui", "-i", made_up() }).stderr)
  end)

  it("follows a live command in top, and ends it on leaving", function()
    support.need_events()
    terminal = require("support.terminal")(200, 50)
    terminal:run("xperf top -e cpu-clock:u -F 500 -d 0.05 -- " .. support.workload("browsed.c") .. " 60000")
    terminal:expect("divide.*live")
    terminal:press("/", "divide", "Enter", "a"):expect("the division.*live")
    terminal:press("q", "s", "pid,sym", "Enter"):expect(":browsed +%[%.%] divide")
    terminal:press("f"):expect("frozen")
    assert.equal(0, terminal:press("q"):ended())
  end)
end)
