local formats = require("xperf.formats")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local present = require("xperf.formats.present")
local system = require("xperf.core.system")

local GROUPS_WIDTH = 32

-- The words that choose a table, or some of the events; the short ones are perf's.
local SECTIONS = {
  events = "events", metrics = "metrics", metric = "metrics", metricgroup = "metrics", metricgroups = "metrics",
  modules = "modules", keys = "keys", layouts = "layouts", formats = "formats", commands = "commands",
  transforms = "transforms", runtimes = "runtimes",
}
local EVENT_KINDS = {
  hw = "hardware", hardware = "hardware", sw = "software", software = "software", cache = "cache", hwcache = "cache",
  tracepoint = "tracepoint", pmu = "pmu", vendor = "vendor", tool = "tool",
}

local real_paths = maps.memo(function(path) return system.real_path(path) or path end)

---@alias xperf.ListFilter fun(name: string, about: string?, groups: string[]?): boolean

---@param patterns string[] Groups, globs for names, or words to look for in names and descriptions.
---@return xperf.ListFilter
local function filter_of(patterns)
  return function(name, about, groups)
    if not patterns[1] then return true end
    local text = (name .. "\n" .. (about or "")):lower()
    for _, pattern in ipairs(patterns) do
      if text:find(pattern:lower(), 1, true) or system.glob_matches(pattern:lower(), name:lower()) then return true end
      for _, group in ipairs(groups or {}) do
        if group:lower() == pattern:lower() then return true end
      end
    end
    return false
  end
end

---@param needs_core? boolean
---@return string? reason
local function missing_pmu(needs_core)
  return needs_core and not require("xperf.event.pmu").cores()[1] and "this machine has no hardware counters" or nil
end

---@param value? number|xperf.Exact
---@return string
local function hex(value)
  return type(value) == "cdata" and value.hex or ("0x%x"):format(value or 0)
end

---@param row table
local function add_encoding(row)
  local events = require("xperf.event").find(row.event)
  local found = events[1]
  if not found then return end -- it takes a parameter
  for _, event in ipairs(events) do found = event.pmu == row.pmu and event or found end
  row.config, row.config1, row.reason = hex(found.attr.config), hex(found.attr.config1), missing_pmu(found.core)
end

---@param wanted xperf.ListFilter
---@param kinds table<string, true>
---@param options table<string, any>
---@return xperf.TableSpec
local function events_table(wanted, kinds, options)
  local rows, encodings = {}, options.details or not formats.find(options.format).for_people
  for _, event in ipairs(require("xperf.event.listing").all(next(kinds) and not kinds.tracepoint)) do
    if (not next(kinds) or kinds[event.kind]) and wanted(event.name, event.about) then
      rows[#rows + 1] = { event = event.name, pmu = event.pmu, about = event.about,
        reason = missing_pmu(event.kind == "hardware" or event.kind == "cache") }
      if encodings then add_encoding(rows[#rows]) end
    end
  end
  return { name = "events", title = "Events", rows = rows, columns = {
    { name = "event" }, { name = "pmu" }, { name = "config", hidden = not options.details },
    { name = "config1", hidden = not options.details }, { name = "about" },
  } }
end

---@param linkers xperf.CoreLinkers
---@param metric xperf.Metric
---@return string? reason Why this machine cannot measure it.
local function obstacle(linkers, metric)
  local each, problem = linkers:link(metric)
  local linked = each[1]
  for _, wanted in ipairs(linked and linked.events or {}) do
    local events = require("xperf.event").find(wanted.event == "*" and "dummy" or wanted.event)
    local reason = events.problem or missing_pmu(events[1].core)
    if reason and reason:find(wanted.event .. " needs ", 1, true) then return reason end
    if reason then return ("needs %s: %s"):format(wanted.event, reason) end
  end
  return problem or linked.problem
end

---Vendors put a metric in a dozen groups, which would push its description off the screen.
---@param groups string
---@return string
local function first_groups(groups)
  return #groups > GROUPS_WIDTH and groups:sub(1, GROUPS_WIDTH):gsub(",[^,]*$", "") .. ",..." or groups
end

---@param wanted xperf.ListFilter
---@param notes xperf.Note[]
---@param options table<string, any>
---@param overview boolean Vendors' formulas are not compiled, which would take most of the time.
---@return xperf.TableSpec
local function metrics_table(wanted, notes, options, overview)
  local catalogue, rows = require("xperf.metric.catalogue").new():add_installed(), {}
  local linker = require("xperf.metric.core_types").linkers(catalogue, require("xperf.metric.constants").of())
  for _, metric in ipairs(catalogue.metrics) do
    if wanted(metric.name, metric.about, metric.groups) then
      rows[#rows + 1] = { metric = metric.name, groups = table.concat(metric.groups, ","), unit = metric.unit,
        about = metric.about or "", path = real_paths[metric.place.file],
        reason = not (overview and metric.vendor) and obstacle(linker, metric) or nil }
    end
  end
  lists.append(notes, catalogue:notes())
  return { name = "metrics", title = "Metrics", rows = rows, columns = {
    { name = "metric" }, { name = "groups", render = not options.details and first_groups or nil },
    { name = "unit" }, { name = "about" },
    { name = "path", hidden = not options.details },
  } }
end

---A vendor's file of events is found to be broken only when it is read.
---@param notes xperf.Note[]
local function add_vendor_notes(notes)
  for _, problem in ipairs(require("xperf.event.vendor.files").problems) do
    local said = false
    for _, note in ipairs(notes) do said = said or note.message:find(problem.message, 1, true) ~= nil end
    if not said then
      notes[#notes + 1] = { kind = "module", message = "skipped a vendor's file: " .. problem.message }
    end
  end
end

---@param wanted xperf.ListFilter
---@return xperf.TableSpec
local function modules_table(wanted)
  local rows = {}
  for _, kind in ipairs(maps.sorted_keys(require("xperf.module.loader").kinds)) do
    for _, file in ipairs(require("xperf.module.search").list(kind)) do
      rows[#rows + 1] = wanted(file.name, kind) and { kind = kind, module = file.name,
        origin = file.shipped and "shipped" or "site", path = real_paths[file.path] } or nil
    end
  end
  return { name = "modules", title = "Modules", rows = rows,
    columns = { { name = "kind" }, { name = "module" }, { name = "origin" }, { name = "path" } } }
end

---Only on request, since it runs the modules.
---@param kind string
---@param wanted xperf.ListFilter
---@param notes xperf.Note[]
---@param builtin? table
---@return xperf.TableSpec
local function described_table(kind, wanted, notes, builtin)
  local listed, rows = require("xperf.module.listing")(kind, notes, builtin), {}
  for _, row in ipairs(listed.rows) do
    rows[#rows + 1] = wanted(row[listed.columns[1].name], row.about) and row or nil
  end
  listed.rows = rows
  return listed
end

---@return table<string, {about: string, path: string}>
local function built_in_commands()
  local commands = {}
  for name, path in pairs(require("xperf.command.registry").built_in()) do
    commands[name] = { about = require("xperf.cli." .. name).about, path = path }
  end
  return commands
end

---@param words string[]
---@return string[] others
---@return string[]? probes The words that ask for a binary's or the kernel's probes.
local function take_probes(words)
  local others, probes = {}, {}
  for i, word in ipairs(words) do
    if word == "usdt" or word == "sdt" then
      probes[#probes + 1] =
        "usdt:" .. (words[i + 1] or require("xperf.fail")("name a binary, as in 'xperf list usdt:libc'"))
    elseif word:find("^usdt:.") or word:find("^[uk]probe:.") or word:find("^[uk]retprobe:.") then
      probes[#probes + 1] = word
    elseif words[i - 1] ~= "usdt" and words[i - 1] ~= "sdt" then
      others[#others + 1] = word
    end
  end
  return others, probes[1] and probes or nil
end

---@param probes string[]
---@param wanted xperf.ListFilter
---@return table
local function probes_table(probes, wanted)
  local rows = {}
  for _, word in ipairs(probes) do
    for _, row in ipairs(require("xperf.probe.listing")(word)) do rows[#rows + 1] = wanted(row.event) and row or nil end
  end
  return { name = "events", title = "Probes", rows = rows, columns = { { name = "event" }, { name = "about" } } }
end

---Says why there are none, if that is so.
---@param notes xperf.Note[]
local function add_tracepoint_note(notes)
  local _, problem = require("xperf.core.tracefs").find()
  notes[#notes + 1] = problem and { kind = "restricted", message = problem }
end

---@param tables xperf.TableSpec[]
---@param options table<string, any>
local function print_names(tables, options)
  local names, output = {}, present.output(options)
  for _, listed in ipairs(tables) do
    for _, row in ipairs(listed.name ~= "modules" and listed.rows or {}) do
      names[#names + 1] = row[listed.columns[1].name]
    end
  end
  output:write(require("xperf.core.text").inert(table.concat(names, " ")) .. "\n")
  output:close()
end

---@type xperf.Command
return {
  about = "List events, metrics and modules",
  usage = {
    "[events|metrics|modules|hw|sw|cache|tracepoint|pmu|vendor|tool]... [WORD|GLOB]...",
    "usdt:BINARY[:GLOB] | uprobe:BINARY[:GLOB] | kprobe:GLOB",
    "keys|layouts|formats|commands|transforms|runtimes [WORD|GLOB]...",
  },
  options = {
    { name = "details", about = "Also show events' encodings, and each metric's groups and file" },
    { name = "desc", short = "d", default = true, about = "Show descriptions; on unless --no-desc" },
    { name = "long-desc", short = "v", about = "The same as --details" },
    { name = "raw-dump", about = "Print only the names, on one line" },
    { name = "json", short = "j", about = "The same as --format json" },
    { name = "output", short = "o", value = "FILE", complete = "file", about = "Write to this file" },
    present.options(),
  },
  lacks = "cputype debug deprecated unit",
  examples = { "xperf list metrics", "xperf list 'sched:*'", "xperf list fault", "xperf list usdt:libc" },
  run = function(options, words)
    local has_jit = jit.status()
    jit.off() -- only printing has loops that repay compiling
    require("xperf.host").expect_large_start()
    local sections, kinds, patterns, tables, notes = {}, {}, {}, {}, {}
    local probes
    words, probes = take_probes(words)
    for _, word in ipairs(words) do
      local section, kind = SECTIONS[word:lower()], EVENT_KINDS[word:lower()]
      if kind then kinds[kind] = true end
      if section or kind then sections[section or "events"] = true else patterns[#patterns + 1] = word end
    end
    options.format, options.details = options.json and "json" or options.format, options.details or options.long_desc
    local wanted, all = filter_of(patterns), not next(sections) and not probes
    local is_text = formats.find(options.format).pages
    local overview = options.raw_dump or not words[1] and is_text and not options.details
    local function add(listed) tables[#tables + 1] = (listed.rows[1] or not is_text) and listed or nil end
    if probes then add(probes_table(probes, wanted)) end
    if all or sections.events then add(events_table(wanted, kinds, options)) end
    if all or sections.metrics then add(metrics_table(wanted, notes, options, overview)) end
    if all or sections.modules then add(modules_table(wanted)) end
    for _, kind in ipairs({ "keys", "layouts", "formats", "transforms", "runtimes" }) do
      if sections[kind] then add(described_table(kind, wanted, notes)) end
    end
    if sections.commands then add(described_table("commands", wanted, notes, built_in_commands())) end
    add_vendor_notes(notes)
    if kinds.tracepoint then add_tracepoint_note(notes) end
    if not tables[1] and kinds.vendor and not notes[1] and not events_table(filter_of({}), kinds, options).rows[1] then
      require("xperf.fail")("no vendor's files describe this CPU; put them in a folder such as /etc/xperf/vendor")
    end
    if not tables[1] then
      require("xperf.fail")("nothing matches '%s'%s", table.concat(lists.append(probes or {}, words), " "),
        notes[1] and "; " .. notes[1].message or "")
    end
    if options.raw_dump then return print_names(tables, options) end
    if not options.desc then
      for _, listed in ipairs(tables) do
        for _, column in ipairs(listed.columns) do column.hidden = column.hidden or column.name == "about" end
      end
    end
    if has_jit then jit.on() end
    present.document({ tables = tables, notes = notes }, options)
  end,
}
