local reports = require("support.reports")
local scripts = require("support.scripts")
local support = require("support")
local viewers = require("support.viewers")

local function page_of(words)
  return support.file("page.html", support.ok(words).stdout)
end

local function diff_page()
  local before = reports.of_stacks({ { "main;grew", period = 1e6 }, { "main;shrank", period = 4e6 } })
  local after = reports.of_stacks({ { "main;grew", period = 3e6 }, { "main;shrank", period = 1e6 } })
  return page_of({ "diff", "--format", "html", before[1], before[3], after[3] })
end

local function script_page(input)
  return page_of({ "script", "--format", "html", "-s", scripts.file([[
    local cost = xperf.hist { keys = { "stack" }, fields = { time = { format = "duration" } } }
    script:on("cpu-clock", function(s) cost:add(s.stack, s.period) end)
    script:on_finish(function() cost:print { limit = 2 } end)]]), unpack(input) })
end

local function stat_page()
  support.need_events()
  local path = support.path("stat.html")
  support.ok({ "stat", "-e", "task-clock", "-I", "20", "--interval-count", "3", "--format", "html", "-o", path,
    "sh", "-c", "while :; do :; done" })
  return path
end

local seen

-- One browser visits every page.
local function seen_in(scene)
  if not seen then
    local input = viewers.recording()
    local speedscope = viewers.package("speedscope") .. "/dist/release/index.html#localProfilePath="
    local loader = support.file("profile.js", ('speedscope.loadFileFromBase64("profile.json", "%s")')
      :format(support.must({ "base64", "-w0", viewers.export(input, "speedscope") }).stdout))
    seen = viewers.browse({
      report = viewers.export(input, "html", "--no-children"), diff = diff_page(), script = script_page(input),
      hostile = viewers.export(viewers.hostile_recording(), "html"), stat = stat_page(),
      speedscope = speedscope .. loader,
    })
  end
  return seen[scene]
end

describe("the HTML report", function()
  it("logs no error, and asks for nothing but itself", function()
    for _, scene in ipairs({ "report", "hostile", "diff", "script", "stat" }) do
      assert.same({}, seen_in(scene).errors)
      assert.equal(1, #seen_in(scene).requests)
    end
  end)

  it("weighs by period, one event at a time", function()
    local page = seen_in("report")
    assert.equal("all: 100 ms (100.00%)", page.whole)
    assert.same({ "parse", "[kernel.kallsyms], kernel", "Total 60 ms (60.00%)", "Self 10 ms (10.00%)" }, page.tip)
    assert.equal("all: 7 (100.00%)", page.other_event)
  end)

  it("zooms, searches and inverts", function()
    local page = seen_in("report")
    assert.equal("render: 20 ms (20.00%)", page.zoomed)
    assert.equal("render", page.zoomed_tip[1])
    assert.equal("Matched 70 ms (70.00%)", page.matched)
    assert.same({ "alloc", "Total 70 ms (70.00%)", "parse", "Total 50 ms (50.00%)" },
      { page.inverted[1][1], page.inverted[1][3], page.inverted[2][1], page.inverted[2][3] })
  end)

  it("narrows to a thread or a time", function()
    assert.equal("all: 20 ms (100.00%)", seen_in("report").thread)
    assert.equal("all: 60 ms (100.00%)", seen_in("report").first_half)
  end)

  it("sorts tables by text and by number, both ways", function()
    local alloc, parse, render = "[k] alloc", "[k] parse", "[k] render"
    assert.same({
      { alloc, parse, render }, { render, parse, alloc }, { alloc, render, parse }, { parse, render, alloc },
    }, seen_in("report").orders)
  end)

  it("follows the light or dark setting", function()
    local light, dark = unpack(seen_in("report").backgrounds)
    assert.is_true(tonumber(light:match("%d+")) > 200 and tonumber(dark:match("%d+")) < 50)
  end)

  it("keeps hostile names as text", function()
    local page = seen_in("hostile")
    assert.equal(viewers.HOSTILE[1], page.tip[1])
    assert.equal("[.] " .. viewers.HOSTILE[1], page.rows[1])
    assert.equal(#viewers.HOSTILE, #page.rows)
    assert.equal("<img src=x>;\\x0a1", page.thread)
    assert.matches("<i>&%.data$", page.title)
    assert.equal("Matched 1 (0.95%)", page.matched)
    assert.equal(2, page.markup) -- its own data and script
  end)

  it("shows a diff's growth in red and its savings in blue", function()
    local page = seen_in("diff")
    assert.same({ "grew", "1 ms → 3 ms (+200.00%)" }, { page.tips[1][1], page.tips[1][3] })
    assert.same({ "shrank", "4 ms → 1 ms (-75.00%)" }, { page.tips[2][1], page.tips[2][3] })
    assert.is_true(page.colours[1][1] > page.colours[1][3] and page.colours[2][1] < page.colours[2][3])
  end)

  it("draws all of a script's stacks above its table", function()
    assert.same({ "all: 100 ms (100.00%)", 2 }, { seen_in("script").whole, seen_in("script").rows })
  end)

  it("plots stat's intervals", function()
    assert.same({ "CPUs_utilized", "task-clock" }, seen_in("stat").plots)
    assert.matches("^%d+%.%d+ s$", seen_in("stat").tip)
  end)
end)

it("speedscope loads its file", function()
  local text = seen_in("speedscope").text
  assert.matches("100:app", text)
  assert.matches("60.00ms %(75%%%)%s+10.00ms %(13%%%)%s+parse", text)
end)
