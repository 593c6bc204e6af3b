-- A row for every shipped key. It is set against perf if perf has the key.
local common = require("bench.common")
local lists = require("xperf.lists")
local tallies = require("bench.tallies")

local rows = { title = "Keys", about = "Those that perf has too print with `-t '|' -F sample,KEY`." }

local function set_of(words) return lists.set(lists.words(words)) end

local OF_MEMORY = set_of("phys_daddr symbol_daddr dso_daddr mem op snoop tlb locked blocked")
local OF_ACCESSES = set_of("cpu cgroup virt_daddr weight ins_lat retire_lat p_stage_cyc")
local OF_WAITS = set_of("state wait") -- their rows are in waits.lua
local OF_BRANCHES = set_of("mispredict in_tx abort cycles block")
-- perf lacks these, or means something else by them.
local NOT_IN_PERF = set_of([[tid mode host file block field slice pool namespace owner op virt_daddr
  symbol_daddr srcline_from srcline_to event core_type caller language]])
-- perf spells these another way, so only the sizes of the rows are compared.
local OTHER_WORDS = set_of("addr_to symoff tgid retire_lat p_stage_cyc")
local ADDRESSES = set_of("addr phys_daddr")
local WRITTEN = { field = "field=id", owner = common.TEAMS }

local function input_of(key)
  if key == "trace" or key == "field" then return "trace" end
  if OF_BRANCHES[key] or key:find("_from$") or key:find("_to$") then return "branches" end
  return (OF_MEMORY[key] or OF_ACCESSES[key:gsub("^local_", "")]) and "accesses" or "flat"
end

local function own_row(key, input)
  local oracle = input == "branches" and "expr 16 '*' {100000}" or ("{scan} {%s.data}"):format(input)
  local row = common.floored("key-" .. key, "report --stdio -s " .. (WRITTEN[key] or key), input,
    common.sums_to(oracle, tallies.total))
  row.check.job = row.job .. " -t '|' -F sample"
  return row
end

-- What is timed is what is checked, which spares a run of perf.
local function shared_row(key, input)
  local perfs_name = key:gsub("^sym_", "symbol_"):gsub("^symbol$", "sym")
  local flags = input == "branches" and "-b " or OF_MEMORY[key] and "--mem-mode "
    or key:find("^src") and "--dsos python3.11d " -- perf has no one name for code without lines
  local function job(name)
    return common.rows_by("sample," .. name, ("%s-s %s -i {%s.data}"):format(flags or "", name, input)).job
  end
  return {
    name = "key-" .. key, title = ("`report %s-s %s`, %s"):format(flags or "", key, input),
    job = job(key), peer = job(perfs_name),
    target = common.FASTER, sizes = true,
    check = { tally = OTHER_WORDS[key] and tallies.row_sizes or ADDRESSES[key] and tallies.addresses or tallies.rows,
      share = common.ALIASES },
  }
end

for _, key in ipairs(common.shipped("keys")) do
  if not OF_WAITS[key] then rows[#rows + 1] = (NOT_IN_PERF[key] and own_row or shared_row)(key, input_of(key)) end
end

rows[#rows + 1] = {
  name = "key-site", title = "A key module, against `-s sym`", against = "xperf", target = 1 / 1.2,
  job = "report --stdio -s {root}/examples/site/keys/area.lua -i {flat.data}",
  peer = "report --stdio -s sym -i {flat.data}", check = { tally = tallies.stated_samples },
}

return rows
