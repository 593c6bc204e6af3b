local xperf = require("xperf")

local is_graph_style = assert(xperf.options("graphs")[1].accepts)

---`--call-graph` says first how to record and then how to show, as in "dwarf,4096,graph,1".
---@param words? string
---@return string? method
---@return string? style
local function split_call_graph(words)
  if not words then return end
  local method, rest = words:match("^([^,]*),?(.*)")
  if is_graph_style(method) then return "auto", words end
  local size, style = (rest .. ","):match("^(%d+),(.-),?$")
  style = style or rest
  return size and method .. "," .. size or method, style ~= "" and style or nil
end

---Some flags mean one thing to the recorder and another to the report.
---@param options table<string, any>
---@return table<string, any> record
---@return table<string, any> report
local function split_options(options)
  local record, report = {}, {}
  for name, value in pairs(options) do record[name], report[name] = value, value end
  record.call_graph, report.call_graph = split_call_graph(options.call_graph)
  record.delay = nil
  report.pid, report.tid, report.cpu = nil, nil, nil -- they choose the target, and are not filters
  report.stdio = options.stdio or options.refreshes ~= nil
  if options.hide_kernel_symbols or options.hide_user_symbols then report.percentage = "relative" end
  if not (options.layout or options.sort or options.fields or options.branch_any or options.branch_filter
    or options.wall) then
    report.sort = { "dso", "sym" }
  end
  return record, report
end

---@param options table<string, any>
---@param words string[]
---@return integer
local function run(options, words)
  if options.delay < 0.01 then xperf.fail("-d needs at least 0.01 seconds") end
  if options.refreshes == 0 or options.entries == 0 then xperf.fail("--refreshes and -E need at least 1") end
  if options.hide_kernel_symbols and options.hide_user_symbols then xperf.fail("-K with -U would hide everything") end
  local record, report = split_options(options)
  return xperf.watch({ command = words, record = record, report = report })
end

return xperf.command {
  about = "Show live where the system, running tasks or a command spend their time",
  usage = { "[OPTIONS] [-p PID | -t TID | -a]", "[OPTIONS] -- COMMAND [ARGS...]" },
  runs_command = true,
  options = {
    xperf.options("record", {
      delay = false, clockid = false, timestamp = false, period = false, ["switch-events"] = false,
      ["data-page-size"] = false, ["code-page-size"] = false, data = { short = false },
    }),
    { name = "delay", short = "d", value = "SECONDS", type = "number", default = 2, about = "Time between refreshes" },
    { name = "zero", short = "z", about = "Start from nothing at each refresh, instead of fading by 7/8" },
    { name = "entries", short = "E", value = "N", type = "count", about = "Show this many rows" },
    { name = "refreshes", value = "N", type = "count", about = "Print this many refreshes, then end" },
    { name = "hide-kernel-symbols", short = "K", aliases = { "hide_kernel_symbols" }, about = "Leave out the kernel" },
    { name = "hide-user-symbols", short = "U", aliases = { "hide_user_symbols" }, about = "Leave out user code" },
    xperf.options("layout"),
    -- Reading every program's debug info would cost more than all the rest.
    xperf.options("columns", { inline = { default = false, about = "Inlined calls are frames" } }),
    xperf.options("stacks"),
    xperf.options("filters", { pid = false, tid = false, cpu = false, time = false }),
    xperf.options("symbols", { force = { short = false } }),
    xperf.options("annotate"),
    xperf.options("formats"),
    { name = "stdio", about = "Print each refresh, even on a terminal" },
    { name = "tui", about = "Browse; the default on a terminal" },
  },
  lacks = "dump-symtab/D count-filter/f realtime/r uid/u verbose/v column-widths/w demangle-kernel group-sort-idx "
    .. "ignore-callees ignore-vmlinux namespaces no-bpf-event num-thread-synthesize objdump addr2line overwrite "
    .. "proc-map-timeout raw-trace show-on-off-events stitch-lbr switch-off switch-on sym-annotate branch-history",
  examples = { "xperf top", "xperf top -g -p 1234", "xperf top --layout teams.yaml --stdio -d 5 -E 20 -- ./server" },
  run = run,
}
