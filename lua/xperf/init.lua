---xperf's public API. Each name loads on first use, which keeps start-up short.
---@class xperf
---@field version string Such as "0.1.0".
---@field metrics fun(definitions: table<string, table>): table Declares a file of metrics.
---@field merge_policy fun(definition: table): table Declares a merge policy.
---@field sort_key fun(definition: xperf.KeyDefinition): table Declares a sort key.
---@field layout fun(definition: xperf.LayoutDefinition): table Declares a report layout.
---@field format fun(definition: xperf.Format): table Declares a format, for `--format`.
---@field command fun(definition: xperf.CommandSpec): table Declares a command.
---@field transform fun(definition: xperf.TransformDefinition): table Declares a transform of stacks.
---@field runtime fun(definition: xperf.RuntimeDefinition): table Declares a language's runtime.
---@field try_transform fun(module: string|table, stack: (string|table)[], argument: string?): string[] For tests.
---@field counters fun(spec: xperf.CountersSpec|string): xperf.Counters Counts events around code, or on a target.
---@field counting xperf.Counting All that `stat` does: scopes, intervals, metrics and saved counts.
---@field stats fun(): xperf.Stats Running statistics with a distribution.
---@field samples fun(path: string?, options: table?): fun(): xperf.Sample Iterates over a recording.
---@field live_samples fun(spec: xperf.LiveSpec): (fun(): xperf.Sample?), xperf.Note[] Samples running processes for a
---  while. The notes are there once the loop has ended.
---@field own_function fun(stack: xperf.Stack): xperf.Symbol? The innermost one that the transform `own-code` keeps.
---@field hist fun(spec: {keys: string[]?, fields: table?, name: string?, title: string?}): xperf.Hist A keyed table.
---@field query fun(paths: string|string[], spec?: xperf.QuerySpec): xperf.Table Sums recordings by some keys.
---@field diff fun(baseline: string|string[], paths: string|string[], spec?: xperf.QuerySpec): xperf.Table Compares
---  recordings with a baseline.
---@field report fun(paths: string[], flags?: table): xperf.Document What `xperf report` prints with these flags.
---@field report_changes fun(paths: (string|string[])[], flags?: table): xperf.Document What `xperf diff` prints.
---@field browse fun(paths: string[], flags: table): integer? Opens the browser, unless the flags say to print.
---@field record_counts fun(paths: string[], flags?: table): xperf.Document What `report --stats` prints.
---@field watch fun(spec: xperf.WatchSpec): integer Reports on a live recording, as `xperf top` does.
---@field options fun(group: string, changes?: table): xperf.Option[] A group of the shipped commands' flags.
---@field table fun(spec: xperf.TableSpec): xperf.Table Makes a table from plain rows.
---@field write fun(tables: xperf.Writable, options?: xperf.WriteOptions) Prints tables, as one document.
---@field render fun(tables: xperf.Writable, options?: xperf.WriteOptions): string What `write` would print.
---@field write_page fun(document: xperf.Document, out: xperf.Output) Writes the HTML page, for a format.
---@field escape fun(value: any, escape: xperf.Escape, separator?: string): string One field, for a format.
---@field width fun(text: string): integer The columns that shown text takes on a terminal.
---@field memo fun(make: fun(key: any): any): table A table that makes the value of each key when it is first asked for.
---@field json fun(value: any): string A value as JSON, with every digit of its numbers.
---@field fail fun(message: string, ...: any) Ends the command with a message for its user, as for `string.format`.
---@field try_command fun(command: string, arguments?: string[]): xperf.CommandResult Runs a command module, for tests.
---@field script fun(definition: table): xperf.Script Declares a script, to which hooks are added.
---@field spans fun(settings: {limit: integer?, nested: boolean?}?): xperf.Spans Pairs enters with exits.
---@field shown fun(value: any): string Text that is safe to print on a terminal.
---@field drive fun(script: string|table, options: table?): table Feeds a script made-up samples, for tests.
---@field read_text fun(path: string): string A file that a person typed, with LF line ends and no byte order mark.
---@field file_type fun(path: string): "file"|"folder"|"other"|nil Nothing if there is no such path.
---@field real_path fun(path: string): string? The absolute path with links resolved, if there is one.
---@field glob_matches fun(glob: string, text: string): boolean Shell-style matching.
local xperf = { version = require("xperf.host").version }

local function declarer(kind)
  return function() return require("xperf.module.loader").declarer(kind) end
end

local function exported(module, name)
  return function() return require(module)[name] end
end

---@type table<string, fun(): any>
local providers = {
  metrics = declarer("metrics"),
  merge_policy = declarer("policies"),
  sort_key = declarer("keys"),
  layout = declarer("layouts"),
  command = declarer("commands"),
  format = declarer("formats"),
  transform = declarer("transforms"),
  runtime = declarer("runtimes"),
  try_transform = exported("xperf.stacks.transform", "try"),

  counters = exported("xperf.counting.counters", "new"),
  counting = function() return require("xperf.counting") end,
  stats = exported("xperf.core.stats", "new"),

  samples = exported("xperf.query.samples", "over"),
  live_samples = exported("xperf.record.live_samples", "over"),
  own_function = exported("xperf.stacks.own_function", "of"),
  hist = exported("xperf.hist", "new"),

  query = exported("xperf.query.api", "query"),
  diff = exported("xperf.query.api", "diff"),
  report = exported("xperf.report", "of_paths"),
  report_changes = exported("xperf.report", "of_changes"),
  browse = exported("xperf.report", "browse"),
  record_counts = function() return require("xperf.report.record_counts") end,
  watch = function() return require("xperf.report.watch") end,
  options = function() return require("xperf.report.options") end,

  table = exported("xperf.table", "checked"),
  write = exported("xperf.command.writing", "write"),
  render = exported("xperf.command.writing", "render"),
  write_page = exported("xperf.export.page", "write"),
  escape = exported("xperf.command.writing", "escape"),
  width = exported("xperf.core.text", "width"),
  memo = exported("xperf.maps", "memo"),
  json = exported("xperf.core.json", "encode"),
  fail = exported("xperf.module.guard", "refuse"),
  try_command = exported("xperf.command.module", "try"),

  script = exported("xperf.script.definition", "new"),
  spans = exported("xperf.samples.spans", "new"),
  shown = exported("xperf.script.shown", "of"),
  drive = exported("xperf.script.driver", "new"),

  read_text = exported("xperf.module.source", "read"),
  file_type = exported("xperf.core.system", "file_type"),
  real_path = exported("xperf.core.system", "real_path"),
  glob_matches = exported("xperf.core.system", "glob_matches"),
}

return setmetatable(xperf, {
  __index = function(_, name)
    local provide = providers[name]
    if not provide then
      error(require("xperf.suggest").unknown("xperf function", name, providers), 2)
    end
    xperf[name] = provide()
    return xperf[name]
  end,
})
