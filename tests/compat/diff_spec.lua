local diffs = require("support.diffs")
local support = require("support")

-- The lines of `diff -t`, less perf's padding.
local function lines(program, flags, files)
  local list = {}
  for line in support.must(("%s diff -f -t '|' %s %s"):format(program, flags, files)).stdout:gmatch("[^\n]+") do
    list[#list + 1] = line:gsub("%s*|%s*", "|"):gsub("^#%s*", "#"):match("^%s*(.-)%s*$")
  end
  return list
end

describe("diff -t, like perf's,", function()
  local a = diffs.recording({ P = 50, Q = 30, R = 15, T = 5 })
  local b = diffs.recording({ P = 150, Q = 26, S = 14, T = 10 })
  local c = diffs.recording({ P = 10, R = 30 })
  local two, three = a .. " " .. b, a .. " " .. b .. " " .. c

  for flags, files in pairs({
    [""] = two, ["-c delta"] = three, ["-c delta-abs -p -F"] = two, ["-c ratio -p -F"] = two, ["-o 0"] = two,
    ["-S P,Q"] = two, ["-S P,Q --percentage relative -c delta"] = two, ["-s comm,sym -C app -d app"] = two,
    ["-c wdiff:2,3 -F -S P,Q,T"] = two,
  }) do
    it("prints the same lines for '" .. flags .. "'", function()
      for _, perf in ipairs(support.perfs()) do
        local expected = lines(perf, flags, files)
        assert.is_true(#expected > 4)
        assert.same(expected, lines(support.program, flags, files))
      end
    end)
  end

  it("finds the same change in a block's cycles", function()
    local before, after = diffs.branches(diffs.BEFORE), diffs.branches(diffs.AFTER)
    local row = support.json({ "diff", "-c", "cycles", before, after }).tables[1].rows[1]
    local newer = { unpack(support.perfs(), 2) }
    if not newer[1] then support.skip("needs a recent perf in XPERF_TEST_PEERS; 6.1 crashes or hangs on this") end
    for _, perf in ipairs(newer) do
      local printed = support.must({ perf, "diff", "-f", "-c", "cycles", before, after }, { seconds = 20 }).stdout
      assert.equal(tonumber(printed:match("%]%s+(%-?%d+)%s+app%s+%[%.%] P")), row.cycles_diff)
    end
  end)
end)
