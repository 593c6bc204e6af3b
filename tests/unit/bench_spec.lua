-- The benchmark is not run here; this only keeps it from falling behind the product.
local common = require("bench.common")
local registry = require("xperf.command.registry")
local rows = require("bench.rows")

describe("the benchmark", function()
  local named, commands, jobs = {}, {}, {}
  for _, row in ipairs(rows) do
    named[row.name], commands[row.job:match("%l+")], jobs[#jobs + 1] = (named[row.name] or 0) + 1, true, row.job
  end

  local function lacking(names, has_row)
    local missing = {}
    for _, name in ipairs(names) do missing[#missing + 1] = not has_row(name) and name or nil end
    assert.is_true(#names > 0)
    return missing
  end

  it("has a row for every command", function()
    assert.same({}, lacking(registry.names(), function(name) return commands[name] end))
  end)

  it("has a row for every format", function()
    local formats, all_jobs = {}, table.concat(jobs, "\n")
    for _, command in ipairs(registry.names()) do require("xperf.lists").append(formats, common.formats_of(command)) end
    assert.same({}, lacking(formats, function(name) return all_jobs:find("--format " .. name .. " ", 1, true) end))
  end)

  for kind, prefix in pairs({ layouts = "layout-", keys = "key-", scripts = "run-", policies = "merge-" }) do
    it("has a row for all the shipped " .. kind, function()
      assert.same({}, lacking(common.shipped(kind), function(name)
        return named[prefix .. name == "layout-default" and "report-flat" or prefix .. name]
      end))
    end)
  end

  it("gives each row a name of its own, and a check of its result", function()
    for _, row in ipairs(rows) do
      assert.equal(1, named[row.name], row.name)
      assert.is_true(row.section.name == "corpus" or row.against ~= false or row.check.oracle ~= nil, row.name)
    end
  end)
end)
