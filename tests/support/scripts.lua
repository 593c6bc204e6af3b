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
  result.printed, result.quality = support.read(folder .. "/printed"), document.quality
  return result
end

-- Runs `xperf script -s FLAGS` on the workload's roles, live and then on a recording made as its --help says.
-- `check` gets the rows by table name, and `printed`, the workload's output.
function scripts.both_ways(flags, roles, check)
  local folder, run = support.folder(), ("%s script -s %s"):format(support.quote(support.program), flags)
  local command = ("sh -c 'exec \"$0\" %s >printed' %s"):format(roles, support.quote(scripts.workload()))
  local options = { cwd = folder }
  check(result_of(support.must(("%s --format json -- %s"):format(run, command), options).stdout, folder))
  local advice = support.must(run .. " --help").stdout:match("xperf (record [^\n]*)COMMAND")
  support.must(("%s %s %s"):format(support.quote(support.program), advice, command), options)
  check(result_of(support.must(run .. " --format json", options).stdout, folder))
end

return scripts
