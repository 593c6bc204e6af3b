---`xperf script` without a script: each sample as perf's text, or as a row.
local fail = require("xperf.fail")
local fields = require("xperf.script.fields")
local lists = require("xperf.lists")
local numbers = require("xperf.core.numbers")
local rows = require("xperf.script.rows")

local text = {}

---@type xperf.Option[]
text.options = {
  { name = "fields", short = "F", value = "[TYPE:]FIELD,...", repeats = true,
    about = "What to print; +FIELD and -FIELD change the defaults. From: " .. fields.NAMES },
  { name = "hide-call-graph", short = "G", about = "Print no call chains" },
  { name = "stop-bt", value = "NAME,...", list = true, about = "End call chains at these functions" },
  { name = "inline", about = "Show inlined calls as frames; in text, by default only with --call-graph dwarf" },
  { name = "full-source-path", about = "Print source files with their folders" },
  { name = "ns", about = "Print times with nine decimals" },
  { name = "reltime", about = "Print times since the first line" },
  { name = "deltatime", about = "Print times since the line before" },
  { name = "header", about = "Start with the recording's header" },
  { name = "header-only", about = "Print only the recording's header" },
  { name = "show-info", short = "I", about = "Add the machine's topology to the header" },
  { name = "show-task-events", about = "Also print forks, exits and changes of name" },
  { name = "show-mmap-events", about = "Also print mappings" },
  { name = "show-switch-events", about = "Also print context switches" },
  { name = "show-lost-events", about = "Also print where records were lost" },
  { name = "show-namespace-events", about = "Also print namespace records" },
  { name = "show-cgroup-events", about = "Also print cgroup records" },
}

---perf's flags about text that xperf refuses.
text.lacks = [[addr-range addr2line call-ret-trace call-trace debug-mode/d demangle-kernel dlarg dlfilter
  dump-raw-trace/D dump-unsorted-raw-trace graph-function guest-code guestkallsyms guestmodules guestmount guestvmlinux
  insn-trace itrace Latency/L list-dlfilters max-blocks merge-callchains per-event-dump show-bpf-events show-kernel-path
  show-on-off-events show-round-events show-text-poke-events stitch-lbr switch-off switch-on unwind-style verbose/v
  xed]]

-- The kernel's record types that each --show-NAME-events flag adds.
local RECORDS = {
  task = { "comm", "exit", "fork" }, mmap = { "mmap", "mmap2" }, switch = { "switch", "switch_cpu_wide" },
  lost = { "lost" }, namespace = { "namespaces" }, cgroup = { "cgroup" },
}
local SOFTWARE, DUMMY = numbers.EVENT.software, 9
local PAGE_FAULTS = { [2] = true, [5] = true, [6] = true }

---@param prefix string
---@param first integer
---@param last integer
---@return string
local function numbered(prefix, first, last)
  local names = {}
  for number = first, last do names[#names + 1] = prefix .. number end
  return table.concat(names, " ")
end

---In the order of the kernel's perf_regs.h.
---@param arch string
---@return string
local function register_names(arch)
  if arch == "x86_64" or arch:find("^i%d86$") then
    return "AX BX CX DX SI DI BP SP IP FLAGS CS SS DS ES FS GS " .. numbered("R", 8, 15)
  end
  if arch == "aarch64" or arch == "arm64" then return numbered("x", 0, 29) .. " lr sp pc" end
  if arch:find("^arm") then return numbered("r", 0, 10) .. " fp ip sp lr pc" end
  return numbered("reg", 0, 63)
end

---@param session xperf.Session
---@param options table<string, any>
---@param needs_clock boolean
---@return xperf.PrinterOptions
local function printer_options(session, options, needs_clock)
  if options.reltime and options.deltatime then fail("--reltime and --deltatime exclude each other") end
  local chosen = {
    time_base = options.reltime and "since_first" or options.deltatime and "since_last" or "recorded",
    nanoseconds = options.ns, full_source_path = options.full_source_path, last_functions = options.stop_bt,
    register_names = lists.words(register_names(session.arch or "")), records = {},
    no_frames = options.max_stack == 0,
  }
  for name, kinds in pairs(RECORDS) do
    if options["show_" .. name .. "_events"] then
      for _, kind in ipairs(kinds) do table.insert(chosen.records, numbers.RECORD[kind]) end
    end
  end
  if needs_clock then
    chosen.wall_clock, chosen.recorded_clock = require("xperf.core.clocks")(session)
    if not chosen.wall_clock then fail("-F tod: %s has no wall clock; record with -k monotonic", session.name) end
  end
  return chosen
end

---@param session xperf.Session
---@param options table<string, any>
---@param choices xperf.FieldChoices
---@return table[] styles One for each event.
---@return xperf.FieldSet used The fields that any event shows.
local function choose_styles(session, options, choices)
  local inert = require("xperf.core.text").inert
  local styles, used, width = {}, {}, 0
  for _, event in ipairs(session.events) do width = math.max(width, #event.name) end
  for i, event in ipairs(session.events) do
    local kind, config = event.description.type, tonumber(event.description.config)
    local call_chain = event.has.callchain and not options.hide_call_graph
    styles[i] = {
      fields = fields.of(choices, {
        name = event.name, type = kind, has = event.has, call_chain = call_chain,
        silent = kind == SOFTWARE and config == DUMMY,
      }),
      label = choices.for_rows and event.name or (" "):rep(width - #event.name) .. inert(event.name) .. ": ",
      call_chain = call_chain,
      inlines = options.inline or options.inline == nil and (choices.for_rows or event.has.stack_user),
      names_addr = kind == SOFTWARE and PAGE_FAULTS[config] or false,
    }
    for name in pairs(styles[i].fields) do used[name] = true end
  end
  -- A row has a cell for each column anyway, so an event fills in all that it can.
  for i, event in ipairs(choices.for_rows and session.events or {}) do
    if next(styles[i].fields) then styles[i].fields = fields.held_by(used, event) end
  end
  return styles, used
end

---Prints the whole session.
---@param session xperf.Session
---@param options table<string, any> The command's, and `sample_rows` for rows in place of text.
---@return xperf.Note[]
function text.print(session, options)
  if options.metrics then options.fields = { "+metric", unpack(options.fields or {}) } end
  local tracepoint_fields = options.sample_rows and rows.tracepoint_fields(session) or nil
  local choices = fields.parse(options.fields or {}, tracepoint_fields)
  local styles, used = choose_styles(session, options, choices)
  local shape = require("xperf.stacks.shape").of(options)
  if shape then shape:stream(session) end
  if used.sym or used.stack then session:expect_symbols() end
  local printer = require("xperf.core.printer").new(session, printer_options(session, options, used.tod))
  for i, event in ipairs(session.events) do printer:style(event, styles[i]) end
  if choices.for_rows then printer:as_rows(rows.columns(choices, used), options.sample_rows) end
  local more_lines = used.metric and require("xperf.script.metrics").lines(session, options.metrics) or nil

  local sink = require("xperf.core.sink")
  local output = options.output and sink.file(options.output)
    or (options.live or choices.for_rows) and sink.descriptor(1) or sink.paged()
  if options.header or options.header_only then
    output:write(require("xperf.samples.header").text(session, options.show_info))
  end
  if options.header_only then
    output:close()
    return {}
  end
  local progress = require("xperf.progress").beside_output(session)
  local any = printer:print(output, more_lines, progress.update)
  progress.finish()
  output:close()
  local notes = require("xperf.samples.quality")(session)
  lists.append(notes, shape and shape:notes())
  notes[#notes + 1] = not any and require("xperf.samples.nothing_kept")(session, options) or nil
  return notes
end

return text
