---Tables of the cost of each instruction and source line, for `annotate` and the browser.
local column_tables = require("xperf.table")
local costs = require("xperf.annotate.costs")
local dictionary = require("xperf.core.dictionary")
local formats = require("xperf.formats")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local units = require("xperf.units")
local vector = require("xperf.core.vector")

local tables = {}

---@alias xperf.Tabulator fun(cost: xperf.FunctionCost, list: xperf.Listing): xperf.Table

local NO_COST = { samples = 0, period = 0 }
local INDENT = dictionary.of({ "  " })
local base_names = maps.memo(function(path) return path:match("[^/]*$") end)

---@param list xperf.Listing
---@param i integer
---@param full_paths? boolean
---@return string?
local function place_of(list, i, full_paths)
  local file = list.file[i]
  return file and ("%s:%d"):format(full_paths and file or base_names[file], list.line[i])
end

---@param count integer
---@param value string
---@return xperf.Vector
local function constant(count, value)
  local same = vector.ids(count, dictionary.of({ value }))
  for row = 0, count - 1 do same.ids[row] = 1 end
  return same
end

---Puts the columns of costs before some others.
---@param options table<string, any>
---@param cost xperf.FunctionCost
---@param amounts xperf.Cost[] By row; nothing for a row that is to show none.
---@param count integer
---@param more xperf.ColumnEntry[]
---@return xperf.Table
local function with_costs(options, cost, amounts, count, more)
  local scope, measure = (options.percent_type or "local-period"):match("(.*)%-(.*)")
  measure = measure == "hits" and "samples" or "period"
  local whole = (scope == "global" and cost.whole or cost)[measure]
  local shares, samples, periods = {}, {}, {}
  for row, amount in pairs(amounts) do
    shares[row] = whole > 0 and 100 * amount[measure] / whole or 0
    samples[row], periods[row] = amount.samples, amount.period
  end
  local function column(name, title, format, values, is_shown)
    local described = { name = name, title = title, format = format, hidden = not is_shown, missing = "" }
    return { described, vector.of_values(values, count) }
  end
  local entries = {
    column("overhead", "Percent", "percent", shares, true),
    column("samples", "Samples", "count", samples, options.show_nr_samples),
    column("period", "Period", "count", periods, options.show_total_period),
    { { name = "sym", hidden = true }, constant(count, cost.label) },
    { { name = "dso", hidden = true }, constant(count, cost.sym.dso.name) },
  }
  local title = ("%s in %s: %.2f%% of %s, %s samples"):format(cost.label, cost.sym.dso.name, costs.share(cost),
    cost.event, units.whole(cost.samples))
  return column_tables.of_vectors(count, lists.append(entries, more), { name = cost.event, title = title })
end

---@param places table<integer, integer> Each row's place in the listing, if it has one.
---@param count integer
---@return fun(values: any[]): xperf.Vector # For one of the listing's lists of numbers.
---@return fun(text_at: fun(i: integer): string?): xperf.Vector # Each text is worked out only if it is shown.
local function column_makers(places, count)
  local function numbers(values)
    local own = vector.numbers(count)
    for row = 1, count do own:set(row, values[places[row]]) end
    return own
  end
  local function texts(text_at)
    return vector.lazy(count, function(row) return places[row] and text_at(places[row]) or nil end)
  end
  return numbers, texts
end

---@param list xperf.Listing
---@param i integer
---@param full_paths? boolean
---@return string? # If the instruction starts a source line.
local function heading_of(list, i, full_paths)
  if not list.file[i] or list.file[i] == list.file[i - 1] and list.line[i] == list.line[i - 1] then return nil end
  local inlined, source = list.inlined[i], list:source(i)
  return ("%s%s%s"):format(place_of(list, i, full_paths), inlined and " (" .. inlined .. ")" or "",
    source and "  " .. source or "")
end

---In text, source lines are rows of their own instead of columns. They have no offset or cost.
---@param options table<string, any> The command's.
---@return xperf.Tabulator
function tables.of_instructions(options)
  local format, with_source = formats.find(options.format), options.source ~= false
  local headed, beside = format.pages and with_source, with_source and not format.pages
  local unsampled = not format.for_people and NO_COST or nil
  return function(cost, list)
    local places, instructions, amounts, count = {}, {}, {}, 0
    for i = 1, list.count do
      local heading = headed and heading_of(list, i, options.full_paths)
      if heading then count, instructions[count + 1], places[count + 1] = count + 1, heading, false end
      count = count + 1
      places[count], instructions[count] = i, list.text[i] or false
      amounts[count] = cost.at[list.offset[i]] or unsampled
    end
    local indents = vector.ids(count, INDENT)
    for row = 1, headed and count or 0 do indents.ids[row - 1] = places[row] and instructions[row] and 1 or 0 end
    local numbers, texts = column_makers(places, count)
    local function text_column(name, title, is_shown)
      local column = { name = name, title = title, format = "text", hidden = not is_shown, missing = "" }
      return { column, texts(function(i) return list[name](list, i) end) }
    end
    return with_costs(options, cost, amounts, count, {
      text_column("address", "Address", options.addresses),
      { { name = "offset", title = "Offset", format = "id", shown_as = { " offset" }, missing = "" },
        numbers(list.offset) },
      text_column("bytes", "Bytes", options.asm_raw),
      { { name = "instruction", title = headed and "Source and instructions" or "Instruction", format = "text",
        lead = " indent", missing = "" }, vector.lazy(count, function(row) return instructions[row] or nil end) },
      { { name = "file", title = "Line", format = "text", hidden = not beside, shown_as = { " place" }, missing = "" },
        texts(function(i) return list.file[i] end) },
      { { name = "line", hidden = true }, numbers(list.line) },
      { { name = "inlined", hidden = true }, texts(function(i) return list.inlined[i] end) },
      { { name = "target", hidden = true }, numbers(list.target) },
      text_column("source", "Source", beside),
      { { name = " offset", internal = true }, texts(function(i) return ("+0x%x"):format(list.offset[i]) end) },
      { { name = " place", internal = true }, texts(function(i) return place_of(list, i, options.full_paths) end) },
      { { name = " indent", internal = true }, indents },
    })
  end
end

---The source lines that have samples, the hottest first.
---@param options table<string, any> The command's.
---@return xperf.Tabulator
function tables.of_lines(options)
  return function(cost, list)
    local firsts, amounts, by_place = {}, {}, {}
    for i = 1, list.count do
      local own = cost.at[list.offset[i]]
      if own then
        local place = place_of(list, i, true) or ""
        local row = by_place[place] or #firsts + 1
        by_place[place], firsts[row] = row, firsts[row] or i
        local sum = amounts[row] or NO_COST
        amounts[row] = { samples = sum.samples + own.samples, period = sum.period + own.period }
      end
    end
    local numbers, texts = column_makers(firsts, #firsts)
    local made = with_costs(options, cost, amounts, #firsts, {
      { { name = "file", title = "Line", format = "text", shown_as = { " place" }, missing = "??:0" },
        texts(function(i) return list.file[i] end) },
      { { name = "line", hidden = true }, numbers(list.line) },
      { { name = "source", title = "Source", format = "text", missing = "" },
        texts(function(i) return list:source(i) end) },
      { { name = "offset", internal = true }, numbers(list.offset) },
      { { name = " place", internal = true }, texts(function(i) return place_of(list, i, options.full_paths) end) },
    }):sort("-period", "offset")
    made.name = made.name .. " lines"
    return made
  end
end

return tables
