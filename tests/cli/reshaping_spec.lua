-- The stack flags and transforms, on made-up stacks whose results are plain arithmetic, and against Go's pprof.
local cjson = require("cjson")
local reports = require("support.reports")
local support = require("support")
local viewers = require("support.viewers")
local xperf = require("xperf")

local function with(words, more)
  return table.move(more, 1, #more, #words + 1, words)
end

-- Each of these gives a recording's periods by stack, under some flags.
local readers = {}

readers["script's text"] = function(input, flags)
  local periods = {}
  local printed = support.ok(with(with({ "script", "--inline", "-F", "period,ip,sym" }, input), flags)).stdout
  for period, frames in printed:gmatch("(%d+) \n(.-\n)\n") do
    local names = {}
    for name in frames:gmatch("%x+ ([^\n]*)\n") do table.insert(names, 1, (name:gsub(" %(inlined%)$", ""))) end
    local stack = table.concat(names, ";")
    periods[stack] = (periods[stack] or 0) + tonumber(period)
  end
  return periods
end

local function periods_of_lines(text)
  local periods = {}
  for stack, period in text:gmatch("([^\n]+) (%d+)\n") do periods[stack] = (periods[stack] or 0) + tonumber(period) end
  return periods
end

local HOOK = support.file("stacks.lua", [[
  local script = require("xperf").script { about = "Prints each stack" }
  script:on("*", function(s)
    local names = {}
    for _, frame in ipairs(s.stack) do
      for _, call in ipairs(frame.inlines) do table.insert(names, 1, call.sym.name) end
    end
    assert(s.sym == s.stack[1].sym)
    print(table.concat(names, ";") .. " " .. s.period)
  end)
  return script
]])

readers["a script's hooks"] = function(input, flags)
  return periods_of_lines(support.ok(with(with({ "script", "-s", HOOK }, input), flags)).stdout)
end

readers["folded stacks"] = function(input, flags)
  return periods_of_lines(reports.text(input, "--format", "folded", "-s", "sym", unpack(flags)))
end

readers["an export with times"] = function(input, flags)
  local file, periods = cjson.decode(reports.text(input, "--format", "speedscope", unpack(flags))), {}
  for _, profile in ipairs(file.profiles) do
    for i, frames in ipairs(profile.samples) do
      for depth, frame in ipairs(frames) do frames[depth] = file.shared.frames[frame + 1].name end
      local stack = table.concat(frames, ";")
      periods[stack] = (periods[stack] or 0) + profile.weights[i]
    end
  end
  return periods
end

local SITE = support.root .. "/examples/site/transforms/our-code.yaml"

for name, read in pairs(readers) do
  describe("the stack flags in " .. name, function()
    local input = reports.of_stacks({
      { "main;parse;alloc", period = 1 }, { "main;parse", period = 2 }, { "main;render;alloc;grow", period = 4 },
      { "main;walk;walk;visit;walk;walk", period = 8 }, { "main;get<int>;get<char>;alloc", period = 16 },
    })

    for flags, expected in pairs({
      ["--focus alloc"] =
        { ["main;parse;alloc"] = 1, ["main;render;alloc;grow"] = 4, ["main;get<int>;get<char>;alloc"] = 16 },
      ["--focus pars*,grow --ignore render"] = { ["main;parse;alloc"] = 1, ["main;parse"] = 2 },
      ["--focus alloc --hide alloc,get*"] = { ["main;parse"] = 1, ["main;render;grow"] = 4, main = 16 },
      ["--focus grow,visit --prune walk --prune render"] = { ["main;render"] = 4, ["main;walk"] = 8 },
      ["--focus walk --collapse-recursion"] = { ["main;walk;visit;walk"] = 8 },
      ["--focus walk --collapse-recursion --hide visit"] = { ["main;walk"] = 8 },
      ["--focus get --transform strip-templates --collapse-recursion"] = { ["main;get;alloc"] = 16 },
      ["--hide alloc -S parse"] = { ["main;parse"] = 3 },
      ["--hide *"] = { ["[hidden]"] = 31 },
      ["--transform " .. SITE] = { ["[kernel]"] = 31 },
    }) do
      it("gives the right stacks for " .. flags:gsub("/.*/", ""), function()
        assert.same(expected, read(input, require("xperf.lists").words(flags)))
      end)
    end
  end)
end

describe("the stack flags", function()
  local input = reports.of_stacks({ { "main;parse;alloc" }, { "main;render" } })

  it("keep each frame's own address in script's text", function()
    local all = support.lines(support.ok(with({ "script", "-F", "ip,sym" }, input)).stdout)
    local rest = support.lines(support.ok(with({ "script", "-F", "ip,sym", "--hide", "alloc,main" }, input)).stdout)
    assert.same({ all[2], all[4] }, rest)
    local flat = support.ok(with({ "script", "-G", "-F", "ip,sym", "--prune", "parse" }, input)).stdout
    assert.same({ all[2], all[4] }, support.lines(flat))
  end)

  it("hold in the flat table, in diff and in a layout's sections", function()
    local flat =
      reports.document(input, "--no-children", "-s", "sym", "--hide", "alloc", "--ignore", "render").tables[1]
    assert.same({ { "parse", 50 } }, reports.cells(flat, "sym", "overhead"))
    local compared = support.json({ "diff", input[1], "-s", "sym", "--prune", "main", input[3], input[3] }).tables[1]
    assert.same({ { "main" } }, reports.cells(compared, "sym"))
    local layout = support.file("two.yaml", [[
      group_by: [sym]
      sections: [{ name: a, stacks: { focus: render } }, { name: b, stacks: { hide: [alloc, render] } }]
    ]])
    local first, second = unpack(reports.document(input, "--layout", layout).tables)
    assert.same({ { "render" } }, reports.cells(first, "sym"))
    assert.same({ { "main" }, { "parse" } }, reports.cells(second, "sym"))
  end)

  it("make one row of the functions that a transform gives one name", function()
    local instances = reports.of_stacks({ { "main;get<int>" }, { "main;get<char>" }, { "main;get" }, { "main" } })
    local tbl = reports.document(instances, "-s", "sym", "--transform", "strip-templates").tables[1]
    assert.same({ { "main", 100, 25 }, { "get", 75, 75 } }, reports.cells(tbl, "sym", "children", "overhead"))
  end)

  it("name the nearest function for a glob that matches none", function()
    assert.matches("no function matches %-%-hide 'prase'; did you mean 'parse'",
      support.ok(with({ "script", "--hide", "prase" }, input)).stderr)
  end)

  it("are options of xperf.samples", function()
    local leaves = {}
    local options = { kallsyms = input[1]:match("=(.*)"), stacks = { focus = "alloc", hide = { "alloc" } } }
    for s in xperf.samples(input[3], options) do leaves[#leaves + 1] = s.sym.name end
    assert.same({ "parse" }, leaves)
  end)
end)

describe("on a real program with inlined calls, the stack flags", function()
  local input, exported

  setup(function()
    input = { "-i", (support.perf_record("-e cpu-clock:u -F 2000 --call-graph dwarf,4096",
      support.workload("shaped.c", "-O2 -g"))) }
    exported = viewers.export(input, "pprof")
  end)

  local function stacks_in_pprof(flags)
    local periods = {}
    local traces = viewers.pprof(exported, "-traces -unit=ns " .. flags):gsub(" %(inline%)", "")
    for trace in traces:gmatch("%+%-+\n(.-\n)%-%-") do
      local period, lines = trace:match("(%d+)ns +(.*)")
      local names = {}
      for name in lines:gmatch("%S[^\n]*") do table.insert(names, 1, name) end
      local stack = table.concat(names, ";")
      periods[stack] = (periods[stack] or 0) + tonumber(period)
    end
    return periods
  end

  for ours, theirs in pairs({
    ["--focus scan"] = "-focus='^scan$'", ["--ignore scan"] = "-ignore='^scan$'",
    ["--hide scan,mix"] = "-hide='^(scan|mix)$'", ["--hide parse"] = "-hide='^parse$'",
    ["--prune scan"] = "-prune_from='^scan$'", ["--prune render"] = "-prune_from='^render$'",
    ["--focus mix --ignore render --hide scan"] = "-focus='^mix$' -ignore='^render$' -hide='^scan$'",
  }) do
    it("agree with pprof's " .. theirs, function()
      local periods = readers["folded stacks"](input, require("xperf.lists").words(ours))
      assert.same(stacks_in_pprof(theirs), periods)
      assert.are_not.same(readers["folded stacks"](input, {}), periods)
    end)
  end

  it("hold in top", function()
    local printed = support.ok({
      "top", "--stdio", "-d", "60", "-e", "cpu-clock:u", "-g", "--no-children", "-s", "sym", "--focus", "render",
      "--prune", "render", "--format", "csv", "--", support.workload("shaped.c", "-O2 -g"),
    }).stdout
    assert.matches("^[^\n]*\n[^\n]*,render\r?\n$", printed)
  end)
end)

describe("a transform", function()
  it("strips the arguments of templates and generics, and nothing else", function()
    for name, stripped in pairs({
      ["a::b<c<d>, (e>f)>::g<&h::operator>(int)>"] = "a::b::g", ["operator< <int>"] = "operator<",
      ["f[abi:cxx11]<int>"] = "f[abi:cxx11]", ["cooperator<int>::run"] = "cooperator::run",
      ["core::slice::<impl [T]>::sort::<u8>"] = "core::slice::<impl [T]>::sort",
      ["slices.Sort[go.shape.[]int,go.shape.int]"] = "slices.Sort", ["Box<T>::operator->"] = "Box::operator->",
      ["A::operator<<"] = false, ["A::operator<=>"] = false, ["A::operator[]"] = false, ["broken<int"] = false,
      ["py::<module>:/app.py"] = false, ["void java.lang.String.<init>(char[])"] = false, ["[libc.so.6]"] = false,
    }) do
      assert.same({ stripped or name }, xperf.try_transform("strip-templates", { name }))
    end
  end)

  it("sees a frame's object, file and privilege, and its argument", function()
    local definition = xperf.transform({ frame = function(frame, wanted)
      if frame.in_kernel then return { name = "[kernel]", prune = true } end
      if frame.object ~= wanted then return false end
      return frame.file
    end })
    local stack = { "main", { name = "f", object = "lib", file = "f.c" }, { name = "g", in_kernel = true }, "h" }
    assert.same({ "f.c", "[kernel]" }, xperf.try_transform(definition, stack, "lib"))
  end)

  it("has its examples and mistakes found by `check`", function()
    local shipped = support.root .. "/lua/modules/transforms"
    assert.matches("ok: a transform, with 6 examples", support.ok({ "check", shipped, SITE }).stdout)
    for body, message in pairs({
      ["frame = function(frame) return frame.nmae end"] = "t.lua:2: unknown frame field 'nmae'.*'name'",
      ["frame = function() return { hdie = true } end"] = "t.lua:2: unknown change 'hdie'.*'hide'",
      ["frame = function() return 7 end"] = "t.lua:2: 'frame' gave a number",
      ["rules = {}, examples = { { stack = 'a', gives = 'b' } }"] = "t.lua:2: this example gives 'a', not 'b'",
    }) do
      local path = support.file("t.lua", 'return require("xperf").transform {\n' .. body .. "\n}")
      assert.matches(message, support.xperf({ "check", path }).stderr)
    end
  end)
end)
