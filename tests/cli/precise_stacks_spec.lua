-- A precise sample's chain starts where the interrupt landed, which may be in another function.
local perfdata = require("support.perfdata")
local support = require("support")
local symbols = require("support.symbols")

describe("a precise sample", function()
  local function folded(sampled, chain)
    if jit.arch ~= "x64" then support.skip("needs x86-64") end
    local program = support.workload("stacks.c", "-O2 -pthread ")
    local mapping, shift = symbols.mapping(program)
    local listed, addresses = symbols.listed(program), { "user" }
    local function inside(name) return shift + listed[name].address + math.floor(listed[name].size / 2) end
    for i, name in ipairs(chain) do addresses[i + 1] = inside(name) end
    local path = perfdata.write(support.path("perf.data"), {
      events = { { name = "cycles:pp", precise_ip = 2, sample = "ip tid time period callchain" } },
      mapping, { "sample", ip = inside(sampled), callchain = addresses },
    })
    return support.ok({ "report", "--format", "folded", "-i", path }).stdout:match("main.*%f[ ]")
  end

  -- In that program, `spin` calls `leaf` and `has_time_left`.
  it("is not put on top of a function that it went on to call", function()
    assert.equal("main;recurse;spin", folded("spin", { "leaf", "spin", "recurse", "main" }))
  end)

  it("keeps the caller that it had returned to", function()
    assert.equal("main;recurse;spin;leaf", folded("leaf", { "spin", "recurse", "main" }))
  end)

  it("is not put on top of a function that its caller called next", function()
    assert.equal("main;recurse;spin;leaf", folded("leaf", { "has_time_left", "spin", "recurse", "main" }))
  end)

  it("has an unknown caller where the code does not tell", function()
    assert.equal("main;sort;[unknown];compare", folded("compare", { "probed", "sort", "main" }))
  end)
end)
