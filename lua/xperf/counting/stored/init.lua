---`stat record` and `stat report`.
local fail = require("xperf.fail")

local stored = {}

---@param options table<string, any>
---@param words string[]
---@return integer status
function stored.record(options, words)
  if (options["repeat"] or 1) ~= 1 then fail("'stat record' saves one run; leave out -r") end
  if options.append then fail("'stat record' cannot add to a recording; leave out --append") end
  if options.null then fail("'stat record' needs events; leave out --null") end
  local writer = require("xperf.core.writer").open(options.output or "perf.data")
  options.output, options.quiet = nil, options.quiet
    or writer.pipe and not require("xperf.counting.request").printing_flag(options)
  return require("xperf.counting.live")(options, words, writer)
end

---@param options table<string, any>
---@param words string[]
---@return integer status
function stored.report(options, words)
  if words[1] then fail("'stat report' runs no command; name the recording with -i, as in '-i %s'", words[1]) end
  local session = require("xperf.samples.input").open(options.input, {})
  require("xperf.event.cpuid").use_recorded(require("xperf.samples.header").feature(session, "CPUID"):string())
  local holds_counts = session:feature(require("xperf.core.numbers").FEATURE.stat) ~= nil
    or not session.events[1].has.ip and not session.events[1].has.time
  if not holds_counts then
    require("xperf.counting.stored.samples")(session, options):close()
    return 0
  end
  local shown, totals = require("xperf.counting.stored.replay")(session, options), session:totals()
  if totals.damage or totals.unfinished then
    shown.evaluation.notes:add("truncated",
      ("%s is unfinished or damaged; every whole round was read"):format(session.name))
  end
  shown:close()
  return 0
end

return stored
