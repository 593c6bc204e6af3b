local common = require("bench.common")
local tallies = require("bench.tallies")

local FASTER, report, sums_to = common.FASTER, common.report, common.sums_to

local function shape(name, title, flags, input, fields, more)
  local row = report("shape-" .. name, flags, input, fields, more)
  row.title = title
  return row
end

-- Each function of symbols.data has one sample, and so one row.
local function million_rows(name, flags)
  local row = common.floored("rows-" .. name, "report " .. flags, "symbols",
    sums_to("echo {1000000}", tallies.count("%f[%w]f%d+%f[%W]")))
  row.title = ("A million rows, `%s`"):format(flags)
  return row
end

-- The recording is several times the size of the memory allowed.
local function capped(command, tally)
  return { name = "capped-" .. command, job = command .. " --no-inline -i {dwarf.data}", against = false,
    title = ("`%s` within 128 MiB, dwarf"):format(command), resident = 128 * 2 ^ 20,
    check = sums_to("{scan} {dwarf.data}", tally) }
end

-- Each sample is a fault on another page.
local function pages(name, flags)
  local row = shape(name, ("200,000 distinct data addresses, `%s`"):format(flags), flags, "pages", "symbol_daddr")
  row.check = common.rows_by("sample,symbol_daddr", "--mem-mode -s symbol_daddr -i {pages.data}", common.ALIASES)
  row.check.tally = tallies.addresses
  return row
end

local ONE_SIZE = { sizes = false }

return {
  title = "Other shapes of input",
  shape("java", "Java, deep stacks", "", "java", "dso", ONE_SIZE),
  shape("stacks", "Stacks that are nearly all distinct", "", "stacks", "sym"),
  shape("processes", "10,000 short processes", "", "processes", "comm,dso"),
  shape("threads", "100,000 threads", "-s pid", "threads", "pid"),
  shape("mappings", "100,000 mappings", "-s dso", "mappings", "dso"),
  shape("symbols", "A million distinct symbols", "", "symbols", "sym"),
  shape("texts", "400,000 distinct tracepoint texts, `-s trace`", "-s trace", "seeks", "trace"),
  pages("pages", "--mem-mode"),
  pages("pages-daddr", "--mem-mode -s symbol_daddr"),
  shape("c++", "Source lines of a large C++ library", "-s srcline", "templates", "srcline",
    { sizes = false, share = 0.95 }),
  shape("zstd", "zstd", "", "zstd", "dso,sym"),
  { name = "shape-pipe", title = "A pipe", job = "report --stdio -i -", target = FASTER, sizes = true,
    under = "bash {bench}/programs/pipe.sh {pipe.data}", check = common.rows_by("sample,dso", "-i -") },
  shape("piled", "A perf map with 100,000 entries on one address", "", "piled", "sym", {
    -- perf takes any of the names of an address.
    check = { job = "report -t '|' -F sample,sym -i {piled.data}", tally = tallies.rows,
      oracle = "echo {200000}'|last'; echo {200000}'|around'" },
  }),
  shape("events", "2,000 events with 1,000 samples each", "", "events", "comm,dso"),
  { name = "events-group", title = "2,000 events, `report --group`", job = "report --stdio --group -i {events.data}",
    target = FASTER, sizes = true, check = { tally = tallies.matches("100%.00%%") } },
  { name = "events-diff", title = "2,000 events, `diff`", job = "diff {events.data} {events.data}", target = FASTER,
    sizes = true, check = { tally = tallies.count("^ *[%d.,]+%%? .* 1%.so ") } },
  -- A small file, so that this is the cost of a table itself.
  shape("sparse", "2,000 events with 20 samples each", "", "sparse", "comm,dso", { target = 2 }),
  shape("sparse-hierarchy", "2,000 events with 20 samples each, `--hierarchy`", "--hierarchy", "sparse", "comm,dso",
    { target = 1 }),
  { name = "sparse-diff", title = "2,000 events with 20 samples each, `diff`", job = "diff {sparse.data} {sparse.data}",
    target = 2, sizes = true, check = { tally = tallies.count("^ *[%d.]+%%? .* 1%.so ") } },
  { name = "rows-diff", title = "`diff` over 100,000 distinct symbols", target = FASTER,
    job = "diff {symbols-tenth.data} {symbols-tenth.data}", check = { tally = tallies.each("%sf%d+%f[%W]") } },
  million_rows("csv", "--format csv"),
  million_rows("json", "--format json"),
  million_rows("hierarchy", "--hierarchy"),
  capped("report", tallies.stated_samples),
  capped("script", tallies.count("^%S.* cpu%-clock")),
  { name = "stat-threads", title = "`stat --per-thread` over 20,000 threads", against = false, sizes = true,
    job = "stat -o - --per-thread -e faults {counted} many {20000} 1",
    check = sums_to("echo {20000}", tallies.count("^many%-")) },
  { name = "stat-metrics", title = "`stat` with 5,000 metrics", job = "stat -o - -M {metrics.yaml} true",
    against = false, sizes = true, check = sums_to("echo {5000}", tallies.count("%sm%d+")) },
}
