local cjson = require("cjson")
local support = require("support")

local function browsed() return support.workload("browsed.c") end

-- The documents of a run, one for each refresh.
local function refreshes(flags, command)
  support.need_events()
  local line = ("%s top --format json %s %s"):format(support.quote(support.program), flags, command or "")
  local documents = {}
  for document in ("\n" .. support.must(line).stdout .. "\n{"):gsub("\n{", "\0{"):gmatch("%z([^%z][^%z]+)") do
    documents[#documents + 1] = cjson.decode(document)
  end
  return documents
end

local function rows_of(document)
  return (document.tables[1] or {}).rows or {}
end

local function total(document, wanted)
  local sum = 0
  for _, row in ipairs(rows_of(document)) do sum = sum + ((not wanted or wanted(row)) and row.samples or 0) end
  return sum
end

describe("top", function()
  it("fades by 7/8 at each refresh", function()
    local before, faded = 0, 0
    for _, document in ipairs(refreshes("-e cpu-clock:u -d 0.02", ("-- sh -c '%s 20; sleep 0.5'"):format(browsed()))) do
      local now = total(document, function(row) return row.sym == "divide" end)
      before, faded = now, faded + (before > 0 and math.abs(now / before - 7 / 8) < 1e-9 and 1 or 0)
    end
    assert.is_true(faded > 0)
  end)

  it("with -z counts each sample once", function()
    local sum = 0
    local flags = "-z -d 0.01 -e page-faults:u -c 1 -s comm -- "
    for _, document in ipairs(refreshes(flags, support.workload("touch_pages.c") .. " 20000")) do
      sum = sum + total(document)
    end
    assert.is_true(sum >= 20000 and sum < 20500, tostring(sum))
  end)

  it("takes layouts, call graphs, -E and -K, and passes the command's status on", function()
    local layout = support.file("mine.yaml", "group_by: [comm, sym]\ncolumns: [children, overhead, samples]\n")
    local rows = rows_of(refreshes("-d 100 -g -K -E 4 --layout " .. layout, "-- " .. browsed() .. " 60")[1])
    local by_name = {}
    for _, row in ipairs(rows) do by_name[row.sym] = row end
    assert.equal(4, #rows)
    assert.equal("second", by_name.multiply.comm)
    assert.equal(3, support.xperf({ "top", "--", "sh", "-c", "exit 3" }).status)
  end)

  it("attaches to a process, and with -U shows only the kernel", function()
    support.need_root()
    support.need_events()
    local output = support.must(("dd if=/dev/zero of=/dev/null bs=1M & trap 'kill $!' EXIT; "
      .. "%s top -U -d 0.3 --refreshes 2 -p $!"):format(support.quote(support.program))).stdout
    assert.matches("%[k%] ", output)
    assert.not_matches("%[%.%] ", output)
  end)

  it("keeps names and stacks right while it frees the programs that have gone", function()
    local folder = support.folder()
    local churn = ("-- sh -c 'for i in $(seq 200); do ln %s %s/p$i; %s/p$i 0; done; %s 30'")
      :format(browsed(), folder, folder, browsed())
    local documents = refreshes("-e cpu-clock:u -F 2000 -g -d 0.02 -s pid,dso,sym", churn)
    local found = {}
    for _, row in ipairs(rows_of(documents[#documents])) do
      if row.dso == "browsed" then found[row.sym] = row.pid:match(":(.*)") end
    end
    assert.same({ "browsed", "second" }, { found.divide, found.multiply })
  end)

  it("gives a key of samples the right symbols while it frees the programs that have gone", function()
    local folder = support.folder()
    local key = support.file("seen.lua", 'return { from = "sample", value = function(s) return s.sym.name end }')
    local churn = ("-- sh -c 'for i in $(seq 200); do ln %s %s/p$i; %s/p$i 0; done; %s 30'")
      :format(browsed(), folder, folder, browsed())
    local count = 0
    for _, document in ipairs(refreshes("-e cpu-clock:u -F 9000 -z -d 0.02 -s sym," .. key, churn)) do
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
