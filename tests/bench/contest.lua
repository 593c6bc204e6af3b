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

-- Runs the entry's check, and its job once for the peak memory, which also warms the page cache.
local function try(entry, row, options)
  local peak_file = support.path("peak")
  local job = ("/usr/bin/time -f %%M -o %s %s"):format(peak_file, entry.job)
  local started = system.now()
  local run = capped(job .. " >" .. (entry.check and "/dev/null" or OUTPUT), options)
  entry.seconds, entry.timed_out = (system.now() - started) / 1e9, run.status == TIMED_OUT or run.status == KILLED
  if run.status == 0 then entry.peak = 1024 * tonumber(support.read(peak_file)) end
  if run.status == 0 and entry.check then run = capped(("(%s) >%s"):format(entry.check, OUTPUT), options) end
  if run.status ~= 0 then return nil, ("%s: status %d: %s"):format(entry.name, run.status, run.stderr) end
  return (entry.tally or row.check.tally)(OUTPUT)
end

local function time(entry, row, options)
  local runs, times = math.max(options.runs, math.min(100, math.floor(2 / entry.seconds))), {}
  if row.times_itself then
    for i = 1, runs do times[i] = assert(tonumber(capped(entry.job, options).stdout)) end
  else
    local path = support.path("times")
    local run = capped(("hyperfine -N --runs %d --export-json %s %s"):format(runs, path, support.quote(entry.job)),
      options, runs)
    times = cjson.decode(run.status == 0 and support.read(path) or error(run.stderr, 0)).results[1].times
  end
  table.sort(times)
  entry.seconds = (times[math.ceil(runs / 2)] + times[math.floor(runs / 2) + 1]) / 2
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

local function entry_of(contestant, under, env, job, check, tally)
  local function command(arguments)
    local prefix = (under and under .. " " or "") .. (env and "env " .. env .. " " or "")
    return arguments and inputs.expand(prefix .. "{program} " .. arguments, contestant.program)
  end
  return { name = contestant.name, job = command(job), check = command(check), tally = tally }
end

-- Returns xperf's result and a list of the rivals', or nil and why the row cannot run here.
-- Versions of perf differ among themselves, so one that agrees is enough; the fastest is the one to beat.
return function(row, rivals, options)
  local check = row.check
  local ok, ours = pcall(entry_of, { program = support.program, name = "xperf" }, row.under, row.env, row.job,
    check.job)
  if not ok then return nil, tostring(ours) end
  local our_tally, problem = try(ours, row, options)
  if not our_tally then error(problem, 0) end

  local theirs, difference = {}, nil
  for _, rival in ipairs(rivals) do
    local entry = entry_of(rival, row.under, row.peer_env or row.env, row.peer or row.job, check.peer or check.job,
      check.peer_tally)
    local tally, failure = try(entry, row, options)
    theirs[#theirs + 1], problem = entry, failure or problem
    if not entry.peak and not entry.timed_out then entry.seconds = math.huge end
    if tally then
      local share, example = overlap(our_tally, tally)
      if share >= (ours.agreement or 0) then ours.agreement, difference = share, entry.name .. ": " .. example end
    end
  end
  if not difference then return nil, "no peer gave a result; " .. problem end
  if ours.agreement < (check.share or 1) then
    error(("only %.2f%% agrees with %s"):format(100 * ours.agreement, difference), 0)
  end
  for _, entry in ipairs({ ours, unpack(theirs) }) do
    if entry.peak then time(entry, row, options) end
  end
  return ours, theirs
end
