-- What rows in several sections are made of.
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local tallies = require("bench.tallies")

local common = {}

-- The target of a job that perf also does.
common.FASTER = 3
-- Where two names share an address, as aliases do, either is right.
common.ALIASES = 0.99
common.TEAMS = "owner={root}/examples/teams"

-- The check that a report of these fields agrees.
function common.rows_by(fields, rest, share)
  return { job = ("report --stdio -g none -t '|' -F %s %s"):format(fields, rest), tally = tallies.rows, share = share }
end

-- A report that perf also makes, of which `fields` must agree.
function common.report(name, flags, input, fields, more)
  input = (" -i {%s.data}"):format(input)
  local selection = flags:match("%-%-dsos %S+") or flags:match("^%-b") or ""
  return maps.merge({
    name = name, job = "report --stdio " .. flags .. input, target = common.FASTER, sizes = true,
    check = common.rows_by("sample," .. fields, ("--no-children %s -s %s%s"):format(selection, fields, input),
      more and more.share or common.ALIASES),
  }, more)
end

-- A job that no peer does, set against merely reading its input.
function common.floored(name, job, input, check)
  input = ("{%s.data}"):format(input)
  return { name = name, job = job .. " -i " .. input, against = "scan", peer = input, sizes = true, check = check }
end

-- The check that what `tally` sums is the number that a shell command prints.
function common.sums_to(oracle, tally, more)
  return maps.merge({ oracle = oracle, tally = tallies.summed(tally), peer_tally = tallies.total }, more)
end

-- A shell command that prints perf's "sample" or "period" for each command of a recording.
function common.perf_by_command(field, input)
  return ("perf report --stdio --no-children -g none -t '|' -F %s,comm -s comm -i {%s.data}"):format(field, input)
end

-- What a command's --format takes.
function common.formats_of(command)
  for _, option in ipairs(require("xperf.command.options").all(require("xperf.command.registry").find(command))) do
    if option.name == "format" then return lists.copy(option.choices) end
  end
  return {}
end

-- The names of the shipped keys, layouts, policies or scripts.
function common.shipped(kind)
  return maps.sorted_keys(require("xperf.packaging.names")(kind))
end

return common
