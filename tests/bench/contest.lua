-- One row of the benchmark: xperf and its rivals must agree, and then each is timed.
local cjson = require("cjson")
local inputs = require("bench.inputs")
local support = require("support")
local system = require("xperf.core.system")

local TIMED_OUT, KILLED = 124, 137
local OUTPUT = support.path("output")

local function capped(command, options, runs)
  return support.run(("ulimit -d %d; %s"):format(options.memory / 1024, command),
    { seconds = options.seconds * (runs or 1), env = inputs.environment() })
end

local function failure_of(entry, run)
  if run.status == 0 then return nil end
  return ("%s: status %d: %s"):format(entry.name, run.status, run.stderr)
end

local function tally_of(entry, row, options)
  local failure = failure_of(entry, capped(("(%s) >%s"):format(entry.check or entry.job, OUTPUT), options))
  if failure then return nil, failure end
  return (entry.tally or row.check.tally)(OUTPUT)
end

-- One run gives the peak memory, and the time of a slow command.
local function run_once(entry, row, options)
  local peak_file, started = support.path("peak"), system.now()
  local run = capped(("/usr/bin/time -qf %%M -o %s %s%s"):format(peak_file, entry.job,
    row.times_itself and "" or " >/dev/null"), options)
  entry.seconds, entry.timed_out = (system.now() - started) / 1e9, run.status == TIMED_OUT or run.status == KILLED
  local failure = failure_of(entry, run)
  if failure then
    entry.seconds = entry.timed_out and entry.seconds or math.huge
    return nil, failure
  end
  entry.peak = 1024 * tonumber(support.read(peak_file))
  return run
end

local function time(entry, row, options)
  local first, failure = run_once(entry, row, options)
  if not first then return failure end
  local times = { row.times_itself and assert(tonumber(first.stdout)) or entry.seconds }
  local slow = entry.seconds > options.slow
  if row.times_itself then
    for i = 2, slow and not row.is_headline and 1 or options.runs do
      times[i] = assert(tonumber(capped(entry.job, options).stdout))
    end
  elseif not slow then
    local path, budget = support.path("times"), row.is_headline and 2 or 0.15
    local runs = math.max(options.runs, math.min(100, math.floor(budget / entry.seconds)))
    local run = capped(("hyperfine -N --runs %d --export-json %s %s"):format(runs, path, support.quote(entry.job)),
      options, runs)
    times = cjson.decode(run.status == 0 and support.read(path) or error(run.stderr, 0)).results[1].times
  end
  table.sort(times)
  entry.seconds = (times[math.ceil(#times / 2)] + times[math.floor(#times / 2) + 1]) / 2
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

local function entry_of(contestant, row, env, job, check, share)
  local function command(arguments)
    local prefix = (row.under and row.under .. " " or "") .. (env and "env " .. env .. " " or "")
    return arguments and inputs.expand(prefix .. "{program} " .. arguments, contestant.program, share)
  end
  return { name = contestant.name, job = command(job), check = command(check) }
end

-- Versions of perf differ among themselves, so one that agrees is enough. Returns why none could be asked.
local function agree(ours, theirs, row, options)
  local our_tally, problem = tally_of(ours, row, options)
  if not our_tally then error(problem, 0) end
  if not next(our_tally) then error("xperf printed no result", 0) end
  if row.check.alone or not theirs[1] then return end
  ours.result = our_tally
  local difference
  for _, entry in ipairs(theirs) do
    local tally, failure = tally_of(entry, row, options)
    problem = failure or problem
    local share, example = overlap(our_tally, tally or {})
    if tally and share >= (ours.agreement or 0) then
      ours.agreement, difference = share, entry.name .. ": " .. example
    end
    if share >= (row.check.share or 1) then return end
  end
  if not difference then return "no peer gave a result; " .. problem end
  error(("only %.2f%% agrees with %s"):format(100 * ours.agreement, difference), 0)
end

-- A rival that is clearly not the fastest is stopped, unless its memory is wanted.
local function time_rivals(theirs, row, options)
  local limits = setmetatable({}, { __index = options })
  for _, entry in ipairs(theirs) do
    time(entry, row, limits)
    if entry.peak and not row.memory and not row.times_itself then
      limits.seconds = math.min(limits.seconds, math.ceil(1.2 * entry.seconds + 1))
    end
  end
end

-- An old perf may end early, and well, on a file that it cannot read. Such a time is not one to beat.
local function strike_out_wrong(ours, theirs, row, options)
  for _, entry in ipairs(ours.result and theirs[2] and theirs or {}) do
    local decides = entry.seconds < row.target * ours.seconds
    if decides and overlap(ours.result, tally_of(entry, row, options) or {}) < 0.5 then
      entry.seconds, entry.peak = math.huge, nil
    end
  end
end

local XPERF = { program = support.program, name = "xperf" }

local function entries(row, rivals)
  local ours, theirs, check = entry_of(XPERF, row, row.env, row.job, row.check.job), {}, row.check
  for i, rival in ipairs(rivals) do
    theirs[i] = entry_of(rival, row, row.peer_env or row.env, row.peer or row.job,
      check.peer or row.against ~= "scan" and check.job or nil)
    theirs[i].tally = check.peer_tally
  end
  for _, share in ipairs(row.sizes and { "tiny", "tenth" } or {}) do
    ours[share] = entry_of(XPERF, row, row.env, row.job, nil, share)
  end
  return ours, theirs
end

-- Returns xperf's result and a list of the rivals', or nil and why the row cannot run here.
return function(row, rivals, options)
  local ok, ours, theirs = pcall(entries, row, rivals)
  if not ok then return nil, tostring(ours) end
  local obstacle = agree(ours, theirs, row, options)
  if obstacle then return nil, obstacle end
  local patient = setmetatable({ slow = 2 * options.slow }, { __index = options })
  for _, entry in ipairs({ ours, ours.tiny, ours.tenth }) do
    local failure = time(entry, row, patient)
    if failure then error(failure, 0) end
  end
  time_rivals(theirs, row, options)
  strike_out_wrong(ours, theirs, row, options)
  local fastest = math.huge
  for _, entry in ipairs(theirs) do fastest = math.min(fastest, entry.seconds) end
  if theirs[1] and fastest == math.huge then return nil, "every peer failed" end
  return ours, theirs
end
