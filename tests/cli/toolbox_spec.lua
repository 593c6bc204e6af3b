-- The scripts opens, execs, allocs and requests.
local cjson = require("cjson")
local probes = require("support.probes")
local scripts = require("support.scripts")
local support = require("support")

local X = support.quote(support.program)

local function service()
  return support.workload("probed/service.c", "-O2 -g")
end

local function tables_of(words, options)
  return support.rows_by_table(support.json({ "script", "-s", unpack(words) }, options))
end

-- The same from the recording that the script's help asks for.
local function recorded_tables(flags, command)
  local options = { cwd = support.folder() }
  local advice = support.must(("%s script -s %s --help"):format(X, flags)).stdout:match("xperf (record [^\n]*)COMMAND")
  support.must(("%s %s %s"):format(X, advice, command), options)
  return support.rows_by_table(cjson.decode(support.must(("%s script -s %s --format json"):format(X, flags),
    options).stdout))
end

describe("opens", function()
  before_each(probes.need_bpf)

  it("agrees with strace", function()
    support.need_program("strace")
    local command, trace = ("%s opens; ls -R /etc/default; cat /etc/passwd /none; true"):format(service()),
      support.path("trace")
    local options, expected, found = { cwd = support.folder() }, {}, {}
    support.must({ "strace", "-f", "-o", trace, "-e", "trace=?open,?creat,openat,?openat2", "sh", "-c", command },
      options)
    for line in support.read(trace):gmatch("[^\n]+") do
      if line:find("%) += ") then
        local path = line:match('"(.*)"') or "[unreadable]"
        local tally = expected[path] or { 0, 0 }
        expected[path] = { tally[1] + 1, tally[2] + (line:find("= %-1") and 1 or 0) }
      end
    end
    for _, row in ipairs(tables_of({ "opens", "--", "sh", "-c", command }, options).opens) do
      local tally = found[row.path] or { 0, 0 }
      found[row.path] = { tally[1] + row.count, tally[2] + row.errors }
    end
    assert.same({ 1, 1 }, expected["/no/such"])
    assert.same(expected, found)
  end)

  it("reads a path that is not yet in memory where programs cannot wait for it", function()
    local without = scripts.file([[
      require("xperf.core.fetcher").may_sleep = function() return false end
      script:on("syscalls:sys_enter_openat", { args = { path = "filename:string" } }, function(s)
        print(s.fields.path)
      end)]])
    local result = support.ok({ "script", "-s", without, "--", service(), "opens" }, { cwd = support.folder() })
    assert.matches("\n/no/such\nnil\n", result.stdout)
  end)

  it("says what it needs where there is no BPF", function()
    local result = support.xperf({ "script", "-s", "opens", "--", "true" }, { env = { XPERF_BPF = "off" } })
    assert.matches("its arguments need BPF, but BPF is turned off", result.stderr)
  end)
end)

describe("execs", function()
  before_each(probes.need_bpf)

  it("has every argument of 1,000 quick commands", function()
    local rows = tables_of({ "execs", "--", "sh", "-c",
      'i=0; while [ $i -lt 1000 ]; do i=$((i + 1)); /bin/true $i "two words" ""; done' }).execs
    assert.equal(1001, #rows)
    for i = 1, 1000 do
      local row = rows[i + 1]
      assert.same({ ("/bin/true %d 'two words' ''"):format(i), rows[1].pid, 0 }, { row.argv, row.ppid, row.status })
    end
  end)

  it("gives each program's time and status, from a recording too", function()
    local rows = recorded_tables("execs", [[sh -c 'sleep 0.05; sh -c "exit 3"; sh -c "kill -9 \$\$"; true']]).execs
    assert.is_true(scripts.row(rows, { argv = "sleep 0.05", status = 0 }).duration >= 50e6)
    scripts.row(rows, { argv = "sh -c 'exit 3'", status = 3 })
    scripts.row(rows, { argv = "sh -c 'kill -9 $$'", status = 128 + 9 })
  end)
end)

describe("allocs", function()
  before_each(probes.need_bpf)

  -- Checks the rows of `service heap`, and gives the one of its function `grow`.
  local function check(rows, leaked)
    local by_function = {}
    for _, row in ipairs(rows) do by_function[row.stack:match(";main;(%a+)") or ""] = row end
    assert.near(leaked, by_function.leak.live_bytes, 0.05 * leaked)
    assert.near(100 * leaked, by_function.churn.bytes, 5 * leaked)
    assert.equal(0, by_function.churn.live_bytes)
    return by_function.grow
  end

  it("ranks a leak of 20 MB first, beside a hundred times as much churn, live and from a recording", function()
    local live = tables_of({ "allocs", "--", service(), "heap", "2000" })
    for _, found in ipairs({ live, recorded_tables("allocs", service() .. " heap 2000") }) do
      assert.matches("^_start;.*;main;leak;checked_malloc$", found.allocs[1].stack)
      check(found.allocs, 20e6)
    end
  end)

  it("counts exactly with --every 1", function()
    local grown = check(tables_of({ "allocs", "--every", "1", "--", service(), "heap", "3" }).allocs, 30000)
    assert.same({ 400000, 300000 }, { grown.bytes, grown.live_bytes })
  end)

  it("follows a running process", function()
    local result = support.must(([[
      mkfifo gate && exec 3<>gate
      %s wait heap 20 <gate >ready & target=$!
      until [ -s ready ]; do sleep 0.01; done
      %s script -s allocs --format json -p $target \
        -- sh -c "echo >gate; while [ \$(wc -l <ready) = 1 ]; do sleep 0.01; done"
      wait $target]]):format(service(), X), { cwd = support.folder() })
    local grown = check(support.rows_by_table(cjson.decode(result.stdout)).allocs, 200000)
    assert.equal(300000, grown.live_bytes)
  end)
end)

describe("requests", function()
  before_each(probes.need_bpf)

  it("finds the function that only the slowest 1% of requests run", function()
    local probe = "usdt:" .. service() .. ":service:"
    local found = tables_of({ "requests", "--start", probe .. "begin", "--end", probe .. "end", "--key", "arg1:string",
      "--", service(), "requests", "200" })
    assert.is_true(scripts.row(found.requests, { key = "read", count = 150 }).latency_max >= 50e6)
    scripts.row(found.requests, { key = "write", count = 50 })
    assert.equal("rebuild_cache", found.slowest[1].sym)
    assert.equal(0, found.slowest[1].others)
    assert.is_true(scripts.row(found.slowest, { sym = "usleep" }).slowest > 0)
  end)
end)
