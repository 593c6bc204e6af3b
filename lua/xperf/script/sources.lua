---Where `xperf script` takes its samples from: a recording, or a live run and the options that describe it.
local fail = require("xperf.fail")
local formats = require("xperf.formats")
local record_options = require("xperf.record.options")

local sources = {}

local TARGETS = {
  { name = "attach", short = "p", value = "PID,...", list = true, type = "count",
    about = "Run live on these processes" },
  { name = "attach-thread", short = "t", value = "TID,...", list = true, type = "count",
    about = "Run live on these threads" },
  { name = "all-cpus", short = "a", about = "Run live on the whole system" },
}
-- The recorder's options that `script` has, with their letters there.
local RECORDER_LETTERS = {
  event = "e", filter = "", freq = "F", count = "", ["call-graph"] = "", ["mmap-pages"] = "m", stacks = "",
  ["no-inherit"] = "", tree = "",
}

---@return xperf.Option[]
function sources.live_options()
  local chosen = { unpack(TARGETS) }
  for _, option in ipairs(record_options.all()) do
    local letter = RECORDER_LETTERS[option.name]
    option.short = letter ~= "" and letter or nil
    chosen[#chosen + 1] = letter and option
  end
  return chosen
end

---@param options table<string, any>
---@param words string[]
---@return boolean
function sources.is_live(options, words)
  if words[1] and options.after_dashes ~= 1 then
    fail("unexpected '%s'; name a recording with -i, a script with -s, or put a command after --", words[1])
  end
  local live = (words[1] or options.attach or options.attach_thread or options.all_cpus) and true or false
  if live and options.input then fail("-i reads a recording, and a command, -p, -t or -a runs live; choose one") end
  for name in pairs(live and {} or RECORDER_LETTERS) do
    if options[name:gsub("%-", "_")] then fail("--%s is for a live run; add -- COMMAND, -p or -a", name) end
  end
  if options.no_inherit and options.all_cpus and not (options.attach or options.attach_thread) then
    fail("-a measures every task, so --no-inherit would leave nothing out; choose one")
  end
  return live
end

---@param options table<string, any> The command's.
---@return table<string, any> settings For `live.start`.
function sources.recorder_settings(options)
  local settings = {
    pid = options.attach, tid = options.attach_thread, all_cpus = options.all_cpus, cpu = options.cpu,
    -- The command's output would spoil a document.
    streams = not (options.output or formats.find(options.format).pages) and { stdout = 2 } or nil,
  }
  for name in pairs(RECORDER_LETTERS) do settings[name:gsub("%-", "_")] = options[name:gsub("%-", "_")] end
  return settings
end

return sources
