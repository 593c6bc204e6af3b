---Tables of the cost of each instruction and source line, for `annotate` and the browser.
local listing = require("xperf.annotate.listing")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local order = require("xperf.table.order")
local regroup = require("xperf.report.regroup")

local annotate = {}

---@class xperf.Cost
---@field samples number
---@field period number

---The samples of one event in one function.
---@class xperf.FunctionCost: xperf.Cost
---@field sym xperf.Symbol
---@field tally xperf.Tally
---@field at table<integer, xperf.Cost> By offset; `annotate.locate` fills it.

---The named functions that have samples, for each event in turn the hottest first.
---@param profile xperf.Profile
---@param section xperf.Section One that counts locations.
---@param conditions xperf.Condition[] Beyond the section's.
---@return xperf.FunctionCost[]
---@return boolean any_sample Even in unnamed code.
function annotate.functions(profile, section, conditions)
  local found, any_sample = {}, false
  for _, event in ipairs(regroup(profile, section, { from = "sym" }, conditions)) do
    local list = {}
    for _, part in ipairs(event) do
      local sym = part.value
      any_sample = true
      list[#list + 1] = sym.known
        and { sym = sym, name = sym.name, tally = event.tally, samples = part.samples, period = part.period, at = {} }
        or nil
    end
    lists.append(found, order.rows(list, { { name = "period", descending = true }, { name = "name" } }))
  end
  return found, any_sample
end

---Finds where the samples of some functions fell.
---@param costs xperf.FunctionCost[] Some of those that `functions` gave for the other arguments.
---@param profile xperf.Profile
---@param section xperf.Section
---@param conditions xperf.Condition[]
function annotate.locate(costs, profile, section, conditions)
  local wanted = {}
  for _, cost in ipairs(costs) do
    wanted[cost.sym] = wanted[cost.sym] or {}
    wanted[cost.sym][cost.tally.index] = cost
  end
  local narrowed = { { key = { from = "sym" }, accepts = function(sym) return wanted[sym] ~= nil end } }
  lists.append(narrowed, conditions)
  for _, event in ipairs(regroup(profile, section, { from = "frame" }, narrowed)) do
    for _, part in ipairs(event) do
      local cost = wanted[part.value.sym][event.tally.index]
      if cost then cost.at[part.value.sym_offset] = part end
    end
  end
end

---@class xperf.Annotator
---@field options table<string, any>
---@field package settings table
local Annotator = {}
Annotator.__index = Annotator

---@param session xperf.Session
---@param options table<string, any> The command's.
---@return xperf.Annotator
function annotate.new(session, options)
  return setmetatable({ options = options, settings = {
    arch = session.arch, intel_syntax = options.disassembler_style == "intel",
    read_source = (options.source ~= false or options.print_line) and require("xperf.annotate.sources")(options) or nil,
  } }, Annotator)
end

---@param cost xperf.FunctionCost
---@return xperf.Listing
function Annotator:listing(cost)
  local sampled = maps.sorted_keys(cost.at)
  return listing.of(cost.sym, sampled, self.settings)
end

local base_names = require("xperf.maps").memo(function(path) return path:match("[^/]*$") end)

---@param row table
---@param full_paths? boolean
---@return string
local function place_of(row, full_paths)
  return row.file and ("%s:%d"):format(full_paths and row.file or base_names[row.file], row.line) or ""
end

---@param _ any
---@param row table
---@return string?
local function blank_unless_sampled(_, row)
  return (row.samples or 0) == 0 and "" or nil
end

---@param value any
---@return string
local function or_blank(value)
  return value or ""
end

---@private
---@param cost xperf.FunctionCost
---@param rows table[] Those with samples get their share.
---@param columns xperf.Column[] Those after the cost.
---@return xperf.Table
function Annotator:table_of(cost, rows, columns)
  local options, sym, tally = self.options, cost.sym, cost.tally
  local scope, measure = (options.percent_type or "local-period"):match("(.*)%-(.*)")
  measure = measure == "hits" and "samples" or "period"
  local whole = (scope == "global" and tally or cost)[measure]
  for _, row in ipairs(rows) do
    if row.samples > 0 or row.overhead > 0 then row.overhead = whole > 0 and 100 * row[measure] / whole or 0 end
  end
  return {
    name = tally.name, rows = rows,
    title = ("%s in %s: %.2f%% of %s, %s samples"):format(sym.name, sym.dso.name,
      tally.period > 0 and 100 * cost.period / tally.period or 0, tally.name,
      require("xperf.units").whole(cost.samples)),
    columns = {
      { name = "overhead", title = "Percent", format = "percent", render = blank_unless_sampled },
      { name = "samples", title = "Samples", format = "count", render = blank_unless_sampled,
        hidden = not options.show_nr_samples },
      { name = "period", title = "Period", format = "count", render = blank_unless_sampled,
        hidden = not options.show_total_period },
      { name = "sym", hidden = true }, { name = "dso", hidden = true }, unpack(columns),
    },
  }
end

---Puts a row for each source line before its instructions.
---@param rows table[]
---@param full_paths? boolean
---@return table[]
local function interleave(rows, full_paths)
  local mixed, count, last = {}, 0, {}
  for _, row in ipairs(rows) do
    if row.file and (row.file ~= last.file or row.line ~= last.line) then
      count = count + 1
      mixed[count] = { heading = true, instruction = ("%s%s%s"):format(place_of(row, full_paths),
        row.inlined and " (" .. row.inlined .. ")" or "", row.source and "  " .. row.source or "") }
    end
    count = count + 1
    mixed[count], last = row, row
  end
  return mixed
end

---@param cost xperf.FunctionCost
---@param list xperf.Listing
---@param for_people? boolean Source lines are rows of their own instead of columns.
---@return xperf.Table
function Annotator:instructions(cost, list, for_people)
  local options = self.options
  local with_source = options.source ~= false
  local indent = for_people and with_source and "  " or ""
  for _, row in ipairs(list) do
    local own = cost.at[row.offset]
    -- The browser gives one listing the costs of one refresh after another.
    if own or row.samples > 0 then row.samples, row.period = own and own.samples or 0, own and own.period or 0 end
  end
  local tbl = self:table_of(cost, list, {
    { name = "address", title = "Address", render = or_blank, hidden = not options.addresses },
    { name = "offset", title = "Offset", format = "id",
      render = function(offset) return offset and ("+0x%x"):format(offset) or "" end },
    { name = "bytes", title = "Bytes", render = or_blank, hidden = not options.asm_raw },
    { name = "instruction", title = for_people and with_source and "Source and instructions" or "Instruction",
      render = function(text, row) return row.heading and text or text and indent .. text or "" end },
    { name = "file", title = "Line", hidden = for_people or not with_source,
      render = function(_, row) return place_of(row, options.full_paths) end },
    { name = "line", hidden = true }, { name = "inlined", hidden = true }, { name = "target", hidden = true },
    { name = "source", title = "Source", render = or_blank, hidden = for_people or not with_source },
  })
  if for_people and with_source then tbl.rows = interleave(tbl.rows, options.full_paths) end
  return tbl
end

---The source lines that have samples, the hottest first.
---@param cost xperf.FunctionCost
---@param list xperf.Listing
---@return xperf.Table
function Annotator:lines(cost, list)
  local rows, by_place = {}, {}
  for _, entry in ipairs(list) do
    local own = cost.at[entry.offset]
    if own then
      local place = place_of(entry, true)
      if not by_place[place] then
        by_place[place] = { samples = 0, period = 0, overhead = 0, sym = entry.sym, dso = entry.dso,
          file = entry.file, line = entry.line, source = entry.source, offset = entry.offset }
        rows[#rows + 1] = by_place[place]
      end
      local row = by_place[place]
      row.samples, row.period = row.samples + own.samples, row.period + own.period
    end
  end
  local tbl = self:table_of(cost, order.rows(rows, { { name = "period", descending = true }, { name = "offset" } }), {
    { name = "file", title = "Line",
      render = function(file, row) return file and place_of(row, self.options.full_paths) or "??:0" end },
    { name = "line", hidden = true }, { name = "source", title = "Source", render = or_blank },
  })
  tbl.name = tbl.name .. " lines"
  return tbl
end

return annotate
