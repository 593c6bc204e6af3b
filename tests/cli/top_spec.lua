local cjson = require("cjson")
local recorder = require("support.recorder")
local support = require("support")

local function browsed() return support.workload("browsed.c") end

local function documents_in(text)
  local documents = {}
  for document in ("\n" .. text .. "\n{"):gsub("\n{", "\0{"):gmatch("%z([^%z][^%z]+)") do
    documents[#documents + 1] = cjson.decode(document)
  end
  return documents
end

-- The documents of a run, one for each refresh.
local function refreshes(flags, command)
  support.need_events()
  local line = ("%s top --format json %s -- %s"):format(support.quote(support.program), flags, command)
  return documents_in(support.must(line).stdout)
end

-- Two hundred programs that come and go, and then one that works.
local function churn()
  local folder = support.folder()
  return ("sh -c 'for i in $(seq 200); do ln %s %s/p$i; %s/p$i 0; done; %s 30'")
    :format(browsed(), folder, folder, browsed())
end

local function rows_of(document)
  return (document.tables[1] or {}).rows or {}
end

describe("top", function()
  -- The faults of `touch` that each refresh added to those kept from the one before, summed.
  local function faults_added(flags, kept, script)
    local text = recorder.must(script:format(("$X top --format json -e page-faults:u -c 1 -s sym %s -- %s")
      :format(flags, support.workload("counted.c")))).stdout
    local before, added = 0, 0
    for _, document in ipairs(documents_in(text)) do
      for _, row in ipairs(rows_of(document)) do
        if row.sym == "touch" then before, added = row.samples, added + row.samples - kept * before end
      end
    end
    return added
  end

  it("fades by 7/8 at each refresh", function()
    assert.near(3000, faults_added("-d 0.02", 7 / 8,
      [[: >out; soon '[ $(grep -c touch out) -ge 3 ]' | %s touch 3000 wait >out; cat out]]), 1e-6)
  end)

  it("with -z counts each sample once", function()
    assert.equal(20000, faults_added("-z -d 0.01", 0, "%s touch 20000"))
  end)

  it("takes layouts, call graphs, -E and -K, and passes the command's status on", function()
    local layout = support.file("mine.yaml", "group_by: [comm, sym]\ncolumns: [children, overhead, samples]\n")
    local rows = rows_of(refreshes("-d 100 --call-graph fp -K -E 4 --layout " .. layout, browsed() .. " 60")[1])
    local by_name = {}
    for _, row in ipairs(rows) do by_name[row.sym] = row end
    assert.equal(4, #rows)
    assert.equal("second", by_name.multiply.comm)
    assert.equal(3, support.xperf({ "top", "--", "sh", "-c", "exit 3" }).status)
  end)

  it("attaches to a process, and with -U shows only the kernel", function()
    support.need_root()
    local output = recorder.must([[dd if=/dev/zero of=/dev/null bs=64 & target=$!; trap 'kill $target' EXIT
      $X top -U -d 0.1 -p $target >out & soon 'grep -q "k. .*read" out'; kill -INT $!; wait $!; cat out]]).stdout
    assert.matches("%[k%] [%w_]*read", output)
    assert.not_matches("%[%.%] ", output)
  end)

  it("keeps names and stacks right while it frees the programs that have gone", function()
    local found = {}
    for _, document in ipairs(refreshes("-e cpu-clock:u -F 2000 -g -d 0.02 -s pid,dso,sym", churn())) do
      for _, row in ipairs(rows_of(document)) do
        if row.dso == "browsed" then found[row.sym] = row.pid:match(":(.*)") end
      end
    end
    assert.same({ "browsed", "second" }, { found.divide, found.multiply })
  end)

  it("gives a key of samples the right symbols while it frees the programs that have gone", function()
    local key = support.file("seen.lua", 'return { from = "sample", value = function(s) return s.sym.name end }')
    local count = 0
    for _, document in ipairs(refreshes("-e cpu-clock:u -F 9000 -z -d 0.02 -s sym," .. key, churn())) do
      for _, row in ipairs(rows_of(document)) do
        assert.equal(row.sym:match("^%S+"), row.seen:match("^%S+"))
        count = count + 1
      end
    end
    assert.is_true(count > 0)
  end)

  it("frees the names and paths of processes that have gone, and keeps those of the rest", function()
    local COUNT, perfdata = 150000, require("support.perfdata")
    local writer = perfdata.open(support.path("churn.data"), { { "comm", pid = 1, comm = "init" } })
    for pid = 2, COUNT do
      writer:fork({ pid = pid, ppid = 1, time = pid * 1e7 }):comm({ pid = pid, comm = "p" .. pid })
        :mmap({ pid = pid, start = 4096, size = 4096, path = "/bin/" .. pid }):sample({ pid = pid, ip = 4096 })
        :sample({ pid = 1, ip = 1 }):exit({ pid = pid })
      if pid % 1000 == 0 then writer:finished_round({}) end
    end
    local session = require("xperf.samples.input").open(writer:close(), { comms = { "init", "p" .. COUNT } })
    local plan = { rows = "samples", keys = { { fact = "comm" }, { fact = "location" } }, fields = {} }
    local collector = require("xperf.core.collector").new(session, { plan })
    local raw, found = collector.hists[plan], {}
    while collector:step() do
      if collector:forget() then session:renew_values() end
      raw:decay(0.01)
    end
    collector:flush()
    for row = 0, raw:count() - 1 do
      if raw:key(row, 0) == 0 then
        assert.is_true(raw:key(row, 1) < COUNT / 2, "ids are dense, so the earlier names were kept")
        found[session.strings[raw:key(row, 1)]] = session:dso_at(raw:key(row, 2)).path
      end
    end
    assert.same({ init = "[unknown]", ["p" .. COUNT] = "/bin/" .. COUNT }, found)
  end)

  it("refuses what cannot work", function()
    for message, flags in pairs({
      ["at least 0.01"] = { "-d", "0" }, ["hide everything"] = { "-K", "-U" }, ["not supported"] = { "--realtime=1" },
      ["not both"] = { "--tui", "--stdio" },
    }) do
      local result = support.xperf({ "top", flags[1], flags[2] or "-z", "--", "true" })
      assert.matches(message, result.stderr)
      assert.not_equal(0, result.status)
    end
  end)
end)
