local cjson = require("cjson")
local support = require("support")
local system = require("xperf.core.system")

describe("OpenMetrics", function()
  local metrics = support.file("site.yaml", "Answer_ms: { formula: 42 + 0 * ns, events: { ns: task-clock } }\n")

  -- A folder with the one, short interval of a thread with an awkward name.
  local function textfile()
    support.need_events()
    local folder = support.folder()
    support.ok({ "stat", "-e", "task-clock,page-faults,page-faults", "-M", metrics, "--per-thread", "-I", "60000",
      "--format", "openmetrics", "-o", folder .. "/xperf.prom",
      "sh", "-c", [[printf 'a"b\\c\n\377' >/proc/self/comm]] })
    return folder
  end

  it("passes promtool's checks", function()
    support.need_program("promtool")
    local path = textfile() .. "/xperf.prom"
    support.must({ "promtool", "check", "metrics" }, { stdin = path })
    assert.equal(1, select(2, support.read(path):gsub("# EOF\n", "")))
  end)

  it("sums the intervals so far", function()
    support.need_events()
    local text = support.ok({ "stat", "-e", "task-clock", "-I", "20", "--interval-count", "3",
      "--format", "openmetrics", "sh", "-c", "while :; do :; done" }).stderr
    local sum, intervals = 0, 0
    for value, cumulative in text:gmatch("\nxperf_event{.-} (%S+).-\nxperf_event_cumulative{.-} (%S+)") do
      sum, intervals = sum + tonumber(value), intervals + 1
      assert.near(sum, tonumber(cumulative), 1e-6)
    end
    assert.is_true(intervals > 0 and sum > 0)
  end)

  it("replaces its file whole", function()
    support.need_events()
    local folder = support.folder()
    local reader = [[until [ -e x.prom ]; do sleep 0.01; done; for i in $(seq 150); do tail -n 1 x.prom; done >seen]]
    support.ok({ "stat", "-e", "task-clock", "-I", "1", "--format", "openmetrics", "-o", "x.prom", "sh", "-c", reader },
      { cwd = folder })
    assert.equal(("# EOF\n"):rep(150), support.read(folder .. "/seen"))
    assert.equal(2, #system.list_folder(folder))
  end)

  if not support.is_plain_pass() then return end -- Prometheus waits five seconds before it first scrapes

  it("reaches Prometheus through node_exporter", function()
    support.need_program("prometheus")
    support.need_program("prometheus-node-exporter")
    local answer = support.must({ support.root .. "/tests/support/viewers/scrape.sh", textfile(),
      'xperf_metric{metric="Answer_ms"}' }, { cwd = support.folder() }).stdout
    local series = cjson.decode(answer).data.result[1]
    assert.same({ "42", 'a"b\\c\\x0a\\xff' }, { series.value[2], series.metric.comm })
  end)
end)
