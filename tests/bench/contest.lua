-- One row of the benchmark: xperf's result must be right, and then it and its rivals are timed.
local cjson = require("cjson")
local inputs = require("bench.inputs")
local maps = require("xperf.maps")
local support = require("support")
local system = require("xperf.core.system")

local TIMED_OUT, KILLED = 124, 137
local OUTPUT, USAGE, TIMES = support.path("output"), support.path("usage"), support.path("times")
-- Keeping less output than this for each second of a run costs it under 1%.
local FREE_BYTES = 1e7

-- Rows share their peers' commands, which are run only once. xperf's never are.
local known_tallies, known_times = {}, {}

local function capped(command, limits, runs)
  return support.run(("ulimit -d %d; %s"):format(limits.memory / 1024, command),
    { seconds = limits.seconds * (runs or 1), env = inputs.environment() })
end

local function failure_of(entry, run)
  return run.status ~= 0 and ("%s: status %d: %s"):format(entry.name, run.status, run.stderr) or nil
end

-- One run of the job: its seconds, its peak memory, and what it says of its own time.
local function measured(entry, row, limits, output)
  local run = capped(("/usr/bin/time -qf '%%e %%M' -o %s %s >%s"):format(USAGE, entry.job, output), limits)
  local failure = failure_of(entry, run)
  if failure then
    local timed_out = run.status == TIMED_OUT or run.status == KILLED
    return { failure = failure, timed_out = timed_out, seconds = timed_out and limits.seconds or nil }
  end
  local seconds, kibibytes = support.read(USAGE):match("(%S+) (%d+)")
  return { seconds = tonumber(seconds), peak = 1024 * kibibytes,
    stated = row.times_itself and assert(tonumber(support.read(output):match("%S+"))) }
end

-- Where the job itself is checked, and prints little, that run is also its first timed one.
local function tally_of(entry, row, limits)
  local tally, command = entry.tally or row.check.tally, entry.check or entry.job
  local key = entry.is_peer and command .. tostring(tally)
  if known_tallies[key] then return known_tallies[key] end
  local run = not entry.check and measured(entry, row, limits, OUTPUT)
    or { failure = failure_of(entry, capped(("(%s) >%s"):format(command, OUTPUT), limits)) }
  if run.failure then return nil, run.failure end
  if run.peak and system.status(OUTPUT).size <= FREE_BYTES * run.seconds then entry.first = run end
  local weights = tally(OUTPUT)
  if key then known_tallies[key] = weights end
  return weights
end

local function median(times)
  table.sort(times)
  return (times[math.ceil(#times / 2)] + times[math.floor(#times / 2) + 1]) / 2
end

local function repeated(entry, first, limits)
  local runs = math.max(limits.runs, math.min(100, math.floor(limits.budget / (first.seconds + 0.005))))
  local run = capped(("hyperfine -N --runs %d --export-json %s %s"):format(runs, TIMES, support.quote(entry.job)),
    limits, runs)
  return cjson.decode(run.status == 0 and support.read(TIMES) or error(run.stderr, 0)).results[1].times
end

local function timed(entry, row, limits)
  local run = entry.first or measured(entry, row, limits, row.times_itself and OUTPUT or "/dev/null")
  if run.stated then
    local times = { run.stated }
    for i = 2, (row.section.name == "headline" or row.alone) and limits.runs or 1 do
      times[i] = assert(measured(entry, row, limits, OUTPUT).stated)
    end
    run.seconds, run.stated = median(times), nil
  elseif not run.failure and run.seconds <= limits.slow then
    run.seconds = median(repeated(entry, run, limits))
  end
  run.name = entry.name
  return run
end

-- The share of the weight that two tallies have in common, and where they differ most.
local function overlap(ours, theirs)
  local common, all, widest, example = 0, 0, 0, "neither printed a result"
  for _, tally in ipairs({ ours, theirs }) do
    for key in pairs(tally) do
      local low, high = math.min(ours[key] or 0, theirs[key] or 0), math.max(ours[key] or 0, theirs[key] or 0)
      if tally == ours or not ours[key] then common, all = common + low, all + high end
      if high - low > widest then
        widest, example = high - low, ("'%s' is %.0f, not %.0f"):format(key, ours[key] or 0, theirs[key] or 0)
      end
    end
  end
  return all > 0 and common / all or 0, example
end

-- Versions of perf differ among themselves, so one that agrees is enough. Returns the share that does, or nil
-- and why none could be asked.
local function agreement(our_tally, witnesses, row, limits)
  local best, difference, problem = 0, nil, nil
  for _, entry in ipairs(witnesses) do
    local tally, failure = tally_of(entry, row, limits)
    local share, example = overlap(our_tally, tally or {})
    if share >= (row.check.share or 1) then return share end
    if tally and share >= best then best, difference = share, entry.name .. ": " .. example end
    problem = failure or problem
  end
  if not difference and not row.check.oracle then return nil, "no peer gave a result; " .. problem end
  error(difference and ("only %.2f%% agrees with %s"):format(100 * best, difference) or problem, 0)
end

-- A rival that is clearly not the fastest is stopped, unless its memory is wanted.
local function time_rivals(theirs, row, limits)
  local results = {}
  limits = maps.copy(limits)
  for i, entry in ipairs(theirs) do
    local result = known_times[entry.job] or timed(entry, row, limits)
    known_times[entry.job], results[i] = entry.is_peer and result.peak and result or nil, maps.copy(result)
    if result.peak and not row.memory and not row.times_itself then
      limits.seconds = math.min(limits.seconds, math.ceil(1.2 * result.seconds + 1))
    end
  end
  return results
end

-- An old perf may end early, and well, on a file that it cannot read. Such a time is not one to beat.
local function strike_out_wrong(result, our_tally, theirs, row, limits)
  for i, rival in ipairs(result.rivals) do
    local decides = rival.peak and rival.seconds < row.target * result.seconds
    local tally = decides and tally_of(theirs[i], row, limits)
    if tally and overlap(our_tally, tally) < 0.5 then result.rivals[i] = { name = rival.name } end
  end
end

local function entry_of(contestant, row, env, job, check, share)
  local function command(arguments)
    local prefix = (row.under and row.under .. " " or "") .. (env and "env " .. env .. " " or "")
    local whole = contestant.command or arguments and "{program} " .. arguments
    if row.beside then prefix = ("env -C %s %s"):format(inputs.expand(row.beside):gsub("/[^/]*'$", "'"), prefix) end
    return arguments and inputs.expand(prefix .. whole, contestant.program, share)
  end
  return { name = contestant.name, is_peer = contestant.name ~= "xperf", job = command(job), check = command(check) }
end

-- Makes the row's inputs, and spells out its commands.
local function entries(row, rivals)
  local check, xperf = row.check or {}, { program = support.program, name = "xperf" }
  local ours, theirs = entry_of(xperf, row, row.env, row.job, check.job), {}
  for i, rival in ipairs(rivals) do
    theirs[i] = entry_of(rival, row, row.peer_env or row.env, row.peer or row.job, check.peer or check.job)
    theirs[i].tally = check.peer_tally
  end
  for _, share in ipairs(row.sizes and { "tiny", "tenth" } or {}) do
    ours[share] = entry_of(xperf, row, row.env, row.job, nil, share)
  end
  local oracle = check.oracle
    and { name = "the oracle", is_peer = true, check = inputs.expand(check.oracle), tally = check.peer_tally }
  return ours, theirs, oracle and { oracle } or theirs
end

local function time_ours(entry, row, limits)
  local run = timed(entry, row, limits)
  return run.failure and error(run.failure, 0) or run
end

-- The headline rows get more runs.
local function limits_of(row, options)
  local is_headline = row.section.name == "headline"
  local theirs = maps.merge(maps.copy(options),
    { budget = is_headline and 2 or 0.1, slow = is_headline and options.slow or options.slow / 4 })
  return maps.merge(maps.copy(theirs), { slow = 2 * options.slow }), theirs
end

-- Leaves only the time that each contestant adds to the workload's own.
local function subtract_alone(result, row, limits)
  local alone = time_ours(entry_of({ name = "alone", command = row.alone }, row, nil, row.job), row, limits).seconds
  for _, run in ipairs({ result, unpack(result.rivals) }) do run.seconds = run.seconds and run.seconds - alone end
end

local contest = { prepare = entries }

-- Returns { seconds, peak, tiny, tenth, agreement, rivals }, where a rival that failed has no seconds; or
-- { skipped }, if the row cannot run here. Raises if xperf fails or is wrong.
function contest.run(row, rivals, options)
  local ok, ours, theirs, witnesses = pcall(entries, row, rivals)
  if not ok then return { skipped = tostring(ours) } end
  local our_limits, their_limits = limits_of(row, options)
  local our_tally, share, problem
  if row.check then
    our_tally, problem = tally_of(ours, row, our_limits)
    share, problem = agreement(our_tally or error(problem, 0), witnesses, row, their_limits)
    if not share then return { skipped = problem } end
  end
  local result = time_ours(ours, row, our_limits)
  result.tiny = ours.tiny and time_ours(ours.tiny, row, our_limits).seconds
  result.tenth = ours.tenth and time_ours(ours.tenth, row, our_limits).seconds
  result.agreement, result.rivals = share, time_rivals(theirs, row, their_limits)
  if row.alone then subtract_alone(result, row, our_limits) end
  if our_tally and witnesses == theirs and theirs[2] then
    strike_out_wrong(result, our_tally, theirs, row, their_limits)
  end
  for _, rival in ipairs(result.rivals) do
    if rival.seconds then return result end
  end
  return theirs[1] and { skipped = "every peer failed" } or result
end

return contest
