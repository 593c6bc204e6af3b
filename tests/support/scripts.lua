-- For tests of scripts: writing small ones, and running the shipped ones on tests/workloads/scripted.c.
local cjson = require("cjson")
local support = require("support")

local scripts = {}

-- A script whose `body` starts on line 2, with `xperf` and `script` in scope.
function scripts.file(body, declaration)
  return support.file("hook.lua", ('local xperf = require("xperf") local script = xperf.script %s\n%s\nreturn script\n')
    :format(declaration or "{}", body))
end

function scripts.workload()
  return support.workload("scripted.c")
end

-- The first row with these values.
function scripts.row(rows, wanted)
  for _, row in ipairs(rows) do
    if support.has_values(row, wanted) then return row end
  end
  error(("no row like %s in %s"):format(cjson.encode(wanted), cjson.encode(rows)), 2)
end

local function result_of(text, folder)
  local document = cjson.decode(text)
  local result = support.rows_by_table(document)
  result.folder = folder
  result.printed, result.quality = support.read(folder .. "/printed"), document.quality
  return result
end

function scripts.need_bpf()
  support.need_tracepoints()
  local problem = require("xperf.core.sums").kernel_problem()
  if problem then support.skip(problem) end
end

-- Runs `xperf script -s FLAGS` on a shell command in each of some ways: "live"; with its sums in the "kernel" or the
-- "engine"; "without BPF"; or on a "recording" made as its --help says. `check` gets the way and the result: the rows
-- by table name, the `folder` that the command ran in, and `printed`, its output.
function scripts.each_way(ways, flags, command, check)
  local folder, run = support.folder(), ("%s script -s %s"):format(support.quote(support.program), flags)
  command = "sh -c " .. support.quote("exec " .. command .. " >printed")
  for _, way in ipairs(ways) do
    local options = { cwd = folder, env = { XPERF_BPF = way == "without BPF" and "off" or nil } }
    local source = ((way == "kernel" or way == "engine") and "--sum-in " .. way or "") .. " -- " .. command
    if way == "recording" then
      local advice = support.must(run .. " --help").stdout:match("xperf (record [^\n]*)COMMAND")
      support.must(("%s %s %s"):format(support.quote(support.program), advice, command), options)
      source = ""
    end
    local result = result_of(support.must(("%s --format json %s"):format(run, source), options).stdout, folder)
    local ok, problem = pcall(check, result, way)
    if not ok then error(("%s: %s"):format(way, type(problem) == "table" and problem.message or problem), 0) end
  end
end

-- On the roles of scripted.c, live and from a recording.
function scripts.both_ways(flags, roles, check)
  scripts.each_way({ "live", "recording" }, flags, support.quote(scripts.workload()) .. " " .. roles, check)
end

-- The same for a script that declares sums, which has two ways to run live.
function scripts.three_ways(flags, roles, check)
  local ways = { "without BPF", "recording", not require("xperf.core.sums").kernel_problem() and "kernel" or nil }
  scripts.each_way(ways, flags, support.quote(scripts.workload()) .. " " .. roles, check)
end

return scripts
