local fail = require("xperf.fail")
local input = require("xperf.samples.input")
local text = require("xperf.script.text")

---@type xperf.Command
return {
  about = "Print each sample of a recording",
  usage = { "[OPTIONS]" },
  options = {
    input.file_option, text.options, input.filter_options({ comms = "c", symbols = "S", cpu = "C" }),
    input.symbol_options,
  },
  lacks = text.lacks,
  examples = { "xperf script -F comm,tid,ip,sym -G", "xperf script -F +pid,+srcline --ns" },
  run = function(options, words)
    if words[1] then fail("unexpected '%s'; name the recording with -i", words[1]) end
    text.print(input.open(options.input, options), options)
  end,
}
