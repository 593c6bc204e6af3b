-- `--tree`: the descendants that already run when xperf attaches.
local recorder = require("support.recorder")
local support = require("support")

-- $parent is a shell whose grandchild waits. $GO lets that touch 3,000 pages, and waits until it has.
local FAMILY = [[
bash -c 'bash -c "$W ready touch 3000 ready >ready; :"; :' & parent=$!
soon '[ -s ready ]'; worker=$(pgrep -P $(pgrep -P $parent)); trap 'kill $worker' EXIT
GO="kill -USR1 $worker; until [ \$(wc -l <ready) = 2 ]; do sleep 0.01; done"
]]

describe("--tree", function()
  it("records a grandchild that already runs, by name", function()
    local made = recorder.must(FAMILY .. [[$X record -e faults:u -c 1 --tree -p $parent -- sh -c "$GO"]])
    assert.near(3000, recorder.count(recorder.lines(made.data, "comm,ip,dso"), "^recorded .*/recorded%)"), 20)
    assert.not_matches("already running", made.stderr)
  end)

  for name, command in pairs({
    stat = "stat -e faults:u -x, 2>&1 ", top = "top -e faults:u -c 1 -d 99 --format csv -s comm -n",
    script = "script -s faults --format csv",
  }) do
    it("is in " .. name, function()
      local made = recorder.must(FAMILY .. "$X " .. command .. [[ --tree -p $parent -- sh -c "$GO"]])
      assert.matches("%f[%d]30[01]%d%f[%D]", made.stdout)
    end)
  end

  it("is suggested, with the children that were left out", function()
    for _, command in ipairs({ "record", "top --stdio", "script -s faults" }) do
      local made = recorder.must(FAMILY .. "echo $worker >worker; $X " .. command .. " -p $parent -- true")
      local worker = support.read(made.folder .. "/worker"):match("%d+")
      assert.matches("not measured: bash %(%d+%), recorded %(" .. worker .. "%); add %-%-tree", made.stderr)
    end
  end)

  it("leaves out xperf and its command, which descend from the shell", function()
    local made = recorder.must("$X record -e faults:u -c 1 --tree -p $$ -- $W touch 3000; :")
    assert.is_true(recorder.samples(made) < 100)
    assert.not_matches("already running", recorder.must("$X record -p $$ -- true; :").stderr)
  end)

  it("is refused without -p", function()
    assert.matches("name those with %-p", recorder.scene("$X record --tree true").stderr)
  end)
end)
