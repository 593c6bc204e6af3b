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
---@field at table<integer, xperf.Cost> By offset.

---@param cost xperf.Cost
---@param more xperf.Cost
local function add(cost, more)
  cost.samples, cost.period = cost.samples + more.samples, cost.period + more.period
end

---The named functions that have samples, for each event in turn the hottest first.
---@param profile xperf.Profile
---@param section xperf.Section One that counts locations.
---@param conditions xperf.Condition[] Beyond the section's.
---@return xperf.FunctionCost[]
function annotate.functions(profile, section, conditions)
  local found = {}
  for _, event in ipairs(regroup(profile, section, { from = "frame" }, conditions)) do
    local by_symbol, list = {}, {}
    for _, part in ipairs(event) do
      local sym, offset = part.value.sym, part.value.sym_offset
      if offset then
        if not by_symbol[sym] then
          by_symbol[sym] = { sym = sym, name = sym.name, tally = event.tally, samples = 0, period = 0, at = {} }
          list[#list + 1] = by_symbol[sym]
        end
        add(by_symbol[sym], part)
        by_symbol[sym].at[offset] = part
      end
    end
    list = order.rows(list, { { name = "period", descending = true }, { name = "name" } })
    lists.append(found, list)
  end
  return found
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

---@param row table
---@param full_paths? boolean
---@return string
local function place_of(row, full_paths)
  return row.file and ("%s:%d"):format(full_paths and row.file or row.file:match("[^/]*$"), row.line) or ""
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
---@param rows table[] Each gets its share.
---@param columns xperf.Column[] Those after the cost.
---@return xperf.Table
function Annotator:table_of(cost, rows, columns)
  local options, sym, tally = self.options, cost.sym, cost.tally
  local scope, measure = (options.percent_type or "local-period"):match("(.*)%-(.*)")
  measure = measure == "hits" and "samples" or "period"
  local whole = (scope == "global" and tally or cost)[measure]
  for _, row in ipairs(rows) do
    row.overhead, row.sym, row.dso = whole > 0 and 100 * row[measure] / whole or 0, sym.name, sym.dso.name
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

---@param cost xperf.FunctionCost
---@param list xperf.Listing
---@return table[]
local function instruction_rows(cost, list)
  local rows = {}
  for i, entry in ipairs(list) do
    local own = cost.at[entry.offset]
    rows[i] = { samples = own and own.samples or 0, period = own and own.period or 0 }
    for name, value in pairs(entry) do rows[i][name] = value end
  end
  return rows
end

---Puts a row for each source line before its instructions.
---@param rows table[]
---@param full_paths? boolean
---@return table[]
local function interleave(rows, full_paths)
  local mixed, last = {}, {}
  for _, row in ipairs(rows) do
    if row.file and (row.file ~= last.file or row.line ~= last.line) then
      mixed[#mixed + 1] = { heading = true, instruction = ("%s%s%s"):format(place_of(row, full_paths),
        row.inlined and " (" .. row.inlined .. ")" or "", row.source and "  " .. row.source or "") }
    end
    mixed[#mixed + 1], last = row, row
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
  local tbl = self:table_of(cost, instruction_rows(cost, list), {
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
    local own, place = cost.at[entry.offset], place_of(entry, true)
    if own and not by_place[place] then
      by_place[place] =
        { samples = 0, period = 0, file = entry.file, line = entry.line, source = entry.source, offset = entry.offset }
      rows[#rows + 1] = by_place[place]
    end
    if own then add(by_place[place], own) end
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
