-- Reshaped stacks, samples as rows, long exports, and the HTML page in a browser.
local common = require("bench.common")
local tallies = require("bench.tallies")

local function samples_in(input, tally, more)
  return common.sums_to(("{scan} {%s.data} | tr -dc 0-9"):format(input), tally, more)
end

local function reshaped(name, flags)
  return {
    name = name, title = ("`report %s`, against `report`"):format(flags), against = "xperf", target = 1 / 2,
    job = ("report --stdio %s -i {build.data}"):format(flags), peer = "report --stdio -i {build.data}",
    check = samples_in("build", tallies.stated_samples),
  }
end

local function as_rows(format, pattern)
  return {
    name = "script-as-" .. format, title = ("`script --format %s`, against its text"):format(format), against = "xperf",
    target = 1, job = ("script --format %s -i {build.data}"):format(format), peer = "script --inline -i {build.data}",
    check = samples_in("build", tallies.count(pattern),
      { job = ("script -F tid --format %s -i {build.data}"):format(format) }),
  }
end

-- Every sample of the input has the same period.
local function long_export(format, weights)
  return {
    name = "long-" .. format, title = ("20 million samples as `%s`, within 400 MB"):format(format), against = false,
    job = ("report --format %s -i {long.data}"):format(format), resident = 400e6,
    check = common.sums_to("expr 250000 '*' $({scan} {long-tiny.data} | tr -dc 0-9)", tallies.array(weights),
      { job = ("report --format %s -i {long-tiny.data}"):format(format) }),
  }
end

local function in_browser(what, title, seconds)
  return {
    name = "page-" .. what, title = title, against = false, times_itself = true, within = seconds,
    under = "node {bench}/programs/page.js " .. what, job = "report --format html -i {service.data}",
    check = common.sums_to("echo 1", tallies.count("^{")),
  }
end

return {
  title = "Stacks, rows and the page",
  reshaped("stacks-hide", "--hide '*alloc*' --collapse-recursion"),
  reshaped("transform-strip-templates", "--transform strip-templates"),
  as_rows("csv", "^%d"),
  as_rows("json", "^{"),
  long_export("speedscope", "weights"),
  long_export("firefox", "threadCPUDelta"),
  in_browser("open", "The page of 5 million samples and 500 threads opens, within 2 s", 2),
  in_browser("click", "Its slowest click, within 100 ms", 0.1),
}
