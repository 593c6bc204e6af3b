local fail = require("xperf.fail")
local present = require("xperf.formats.present")

local STATUS = { pass = 0, regressed = 1, inconclusive = 3 }
local FEWEST_RUNS, MAX_SECONDS = 3, 60

---@param options table<string, any>
---@param words string[]
local function check(options, words)
  if #words ~= 2 or not words[1]:find("%S") or not words[2]:find("%S") then
    fail("give two commands, each in quotes: xperf compare './old input' './new input'")
  end
  if options["repeat"] and options["repeat"] < FEWEST_RUNS then
    fail("--repeat must be %d or more, since fewer runs cannot tell a change from noise", FEWEST_RUNS)
  end
  if options["repeat"] and options.max_time then fail("-r fixes the number of runs, so --max-time would do nothing") end
  if (options.max_time or 0) < 0 then fail("--max-time is a number of seconds, 0 or more") end
  if options.confidence < 50 or options.confidence >= 100 then
    fail("--confidence is a percentage from 50 to below 100, such as 99")
  end
end

---@param options table<string, any>
---@param words string[]
---@return integer
local function run(options, words)
  local judge, sink, system = require("xperf.compare.judge"), require("xperf.core.sink"), require("xperf.core.system")
  check(options, words)
  local lines = require("xperf.module.loader").load("budgets", options.budget)
  local gauge = require("xperf.compare.quantities").gauge(lines, words, options)
  local output = sink.file(options.output or "-", { append = options.append })
  local started, measured = system.now(), 0
  system.catch_interrupts()
  local judgement = judge.run(lines, {
    looks = options["repeat"] and { options["repeat"] } or judge.LOOKS,
    warmup = options.warmup,
    confidence = options.confidence / 100,
    measure = function(side)
      measured = measured + 1
      return gauge:measure(side)
    end,
    has_time = function(runs)
      return (system.now() - started) * (1 + 2 * runs / measured) <= (options.max_time or MAX_SECONDS) * 1e9
    end,
  })

  local notes = gauge.notes.list
  if judgement.verdict == "inconclusive" then
    notes[#notes + 1] = { kind = "noise", message = ("%d runs cannot tell whether the budget is kept; raise %s, or "
      .. "judge a steadier count, such as instructions"):format(judgement.runs, options["repeat"] and "-r"
      or "--max-time or -r") }
  end
  local tables = require("xperf.compare.summary")(judgement, gauge.quantities, lines,
    { commands = words, confidence = options.confidence })
  -- A reader that has gone away must not turn a regression into success.
  local commands = { { command = words[1] }, { command = words[2] } }
  local document = { tables = tables, notes = notes, measured = commands }
  local ok, problem = pcall(present.document, document, options, output)
  if not ok and problem ~= sink.CLOSED then error(problem, 0) end
  return STATUS[judgement.verdict]
end

---@type xperf.Command
return {
  about = "Judge whether a command costs more than another",
  usage = { "[OPTIONS] 'COMMAND A' 'COMMAND B'" },
  options = {
    { name = "budget", value = "NAME|FILE", default = "default", complete = "budgets",
      about = "The limits on B; the shipped budget allows 5% more CPU time" },
    { name = "event", short = "e", value = "EVENTS", repeats = true, complete = "event",
      about = "Also show these events, without judging them" },
    { name = "metrics", short = "M", value = "NAME|GROUP|FILE", list = true, complete = "metrics",
      about = "Also show these metrics; the budget can name those of a file" },
    { name = "param", value = "NAME=NUMBER,...", list = true, about = "Set parameters of metrics" },
    { name = "repeat", short = "r", value = "N", type = "count",
      about = "Run each command exactly this often; otherwise ten times, and more while in doubt" },
    { name = "warmup", value = "N", type = "count", default = 1, about = "Runs of each command that do not count" },
    { name = "max-time", value = "SECONDS", type = "number",
      about = "Add no runs beyond the first ten that would end later than this; 60 by default" },
    { name = "confidence", value = "PERCENT", type = "number", default = 99, about = "How sure a verdict must be" },
    { name = "prepare", value = "COMMAND", about = "Run this before each run, unmeasured" },
    { name = "show-output", about = "Pass what the commands print to standard error" },
    { name = "output", short = "o", value = "FILE", complete = "file", about = "Write the result to a file" },
    { name = "append", needs = "output", about = "Add to the file of -o" },
    present.options(),
  },
  examples = {
    "xperf compare './old input' './new input'   # exits 0 pass, 1 regressed, 2 could not measure, 3 inconclusive",
    "xperf compare --budget budget.yaml --format markdown -o summary.md 'old/app' 'new/app'",
  },
  failure_status = 2,
  run = run,
}
