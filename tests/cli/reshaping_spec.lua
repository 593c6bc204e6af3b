-- The stack flags and transforms, on made-up stacks whose results are plain arithmetic, and against Go's pprof.
local reports = require("support.reports")
local support = require("support")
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
