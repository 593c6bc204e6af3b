-- The ClickHouse recipe of docs/fleets.md, block by block. tests/clickhouse starts the server and runs this.
local reports = require("support.reports")
local support = require("support")
local ffi = require("ffi")

local blocks = {}
local recipe = support.read(support.root .. "/docs/fleets.md"):match("## Asking across a fleet.*")
for block in recipe:gmatch("```%a+\n(.-)```") do blocks[#blocks + 1] = block end
local create, upload, costliest, hosts, folded = unpack(blocks)

local function ask(query)
  return support.lines(support.must({ "clickhouse-client", "--query", query }).stdout)
end

-- Runs the upload loop on one host, whose recording was made `age` seconds ago.
local function send(host, age, samples)
  local clocks = ffi.new("struct { uint32_t version, id; uint64_t wall, recorded; }", 1, 1, (os.time() - age) * 1e9, 0)
  local input = reports.of_stacks(samples, { features = { hostname = host, [29] = ffi.string(clocks, 24) } })
  local folder = support.folder({
    ["perf.data.2027010112000000"] = support.read(input[3]),
    ["bin/xperf"] = ('#!/bin/sh\nexec %s "$@" %s\n'):format(support.program, input[1]),
  })
  support.must("chmod +x bin/xperf; PATH=$PWD/bin:$PATH; " .. upload .. "! ls perf.data.*", { cwd = folder })
end

describe("the ClickHouse recipe", function()
  setup(function()
    ask(create)
    send("web1", 60, { { "main;serve;compress", period = 30 }, { "main;serve;serve", period = 70 } })
    send("web2", 60, { { "main;serve;compress", period = 80 }, { 'main;log<"a\\b">;compress', period = 20 } })
    send("web1", 7200, { { "main;idle", period = 100 } })
  end)

  it("finds the costliest functions of the last hour, and counts recursion once", function()
    assert.same({ "main 200", "serve 180", "compress 130", 'log<"a\\\\b"> 20' }, ask(costliest))
  end)

  it("ranks the hosts by one function", function()
    assert.same({ "web2 100", "web1 15" }, ask(hosts))
  end)

  it("folds that function's stacks", function()
    assert.same({ 'main;log<"a\\b">;compress 20', "main;serve;compress 110" }, ask(folded))
  end)
end)
