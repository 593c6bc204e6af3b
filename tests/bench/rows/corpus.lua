-- The public recordings, where they lie beside the repository.
local common = require("bench.common")
local support = require("support")
local system = require("xperf.core.system")
local tallies = require("bench.tallies")

local rows = { title = "Small files" }

-- perf makes samples of its own from Intel PT, and gives up on the other two. These are only timed.
local function is_comparable(name)
  return not (name:find("intel%-pt") or name:find("nonstandard") or name:find("unfinished"))
end

local function add(command, name, job, check)
  rows[#rows + 1] =
    { name = ("corpus-%s-%s"):format(command, name), target = 1, job = job, check = is_comparable(name) and check }
end

for _, file in ipairs(system.list_folder(support.root .. "/../shared/corpus")) do
  local name, input = file:match("^(.*)%.data$"), "-f --symfs {scratch} --kallsyms /dev/null -i {corpus}/" .. file
  if name then
    add("report", name, "report --stdio " .. input,
      common.rows_by("sample,period,comm,dso", "--no-children --no-branch-stack --no-group " .. input))
    add("script", name, "script " .. input, { job = "script -F tid,ip -G " .. input, tally = tallies.text })
  end
end

return rows
