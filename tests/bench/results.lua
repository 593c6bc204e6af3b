-- What the rows measured, and how that stands against their targets. Results are kept beside the inputs, a line of
-- JSON each, and a row's last line counts: so a run of a few rows replaces only theirs.
local cjson = require("cjson")
local inputs = require("bench.inputs")
local units = require("xperf.units")

local results = {}

local MOST_GROWTH, FLOOR = 12, 1 / 3

local function path() return inputs.folder() .. "/results.jsonl" end

function results.keep(row, result)
  local file = assert(io.open(path(), "a"))
  result.name = row.name
  assert(file:write(cjson.encode(result), "\n"))
  file:close()
end

-- Adds `row`, `ratio`, `memory`, `growth`, the list `misses`, and `standing`: the ratio as a share of the target.
function results.judged(row, result)
  local fastest, smallest, misses = math.huge, math.huge, {}
  for _, rival in ipairs(result.rivals or {}) do
    fastest, smallest = math.min(fastest, rival.seconds or math.huge), math.min(smallest, rival.peak or math.huge)
  end
  result.row, result.misses = row, misses
  result.ratio = fastest < math.huge and fastest / result.seconds or nil
  result.memory = smallest < math.huge and result.peak / smallest or nil
  result.growth = result.tenth and result.seconds / result.tenth
  result.standing = result.failed and 0 or result.ratio and result.ratio / (row.target or FLOOR) or math.huge
  misses[#misses + 1] = result.failed and "result" or nil
  local too_slow = (result.ratio or math.huge) < (row.target or 0) or (result.seconds or 0) > (row.within or math.huge)
  misses[#misses + 1] = too_slow and "time" or nil
  local too_large = (result.memory or 0) > (row.memory or math.huge) or (result.peak or 0) > (row.resident or math.huge)
  misses[#misses + 1] = too_large and "memory" or nil
  misses[#misses + 1] = (result.growth or 0) > MOST_GROWTH and "growth" or nil
  return result
end

-- The kept results of these rows, judged.
function results.kept(rows)
  local by_name, list = {}, {}
  for line in io.lines(path()) do
    local result = cjson.decode(line)
    by_name[result.name] = result
  end
  for _, row in ipairs(rows) do list[#list + 1] = by_name[row.name] and results.judged(row, by_name[row.name]) end
  return list
end

-- Of xperf's result or a rival's.
function results.duration(run)
  return run.seconds and (run.timed_out and "over " or "") .. units.duration(run.seconds * 1e9) or "fails"
end

function results.times(ratio)
  return (ratio >= 10 and "%.0fx" or ratio >= 1.5 and "%.1fx" or "%.2fx"):format(ratio)
end

return results
