---Tables of the cost of each instruction and source line, for `annotate` and the browser.
local costs = require("xperf.annotate.costs")
local maps = require("xperf.maps")
local sheet = require("xperf.table.sheet")
local units = require("xperf.units")

local tables = {}

---@alias xperf.Tabulator fun(cost: xperf.FunctionCost, list: xperf.Listing): xperf.Table

local NO_COST = { samples = 0, period = 0 }
local base_names = maps.memo(function(path) return path:match("[^/]*$") end)

---@param file string
---@param line integer
---@param full_paths? boolean
---@return string
local function place_of(file, line, full_paths)
  return ("%s:%d"):format(full_paths and file or base_names[file], line)
end

---@param row table
---@return boolean
local function is_sampled(row)
  return (row.samples or 0) > 0
end

---@param _ any
---@param row table
---@return string?
local function blank_unless_sampled(_, row)
  return not is_sampled(row) and "" or nil
end

---@param value any
---@return string
local function or_blank(value)
  return value or ""
end

local leading_digits = maps.memo(function(number) return number > 0 and ("+0x%x"):format(number) or "+0x" end)
local last_digits = maps.memo(function(number) return ("%02x"):format(number) end)

---In two pieces, which spares making a string for each instruction.
---@param offset? integer
---@return string
---@return string? lead
local function render_offset(offset)
  if not offset or offset < 256 then return offset and ("+0x%x"):format(offset) or "" end
  return last_digits[offset % 256], leading_digits[math.floor(offset / 256)]
end

---@param options table<string, any>
---@param more xperf.Column[]
---@return xperf.Column[]
local function after_costs(options, more)
  local function cost_column(name, title, format, shown)
    return { name = name, title = title, format = format, hidden = not shown, render = blank_unless_sampled,
      subject_of = is_sampled }
  end
  return {
    cost_column("overhead", "Percent", "percent", true),
    cost_column("samples", "Samples", "count", options.show_nr_samples),
    cost_column("period", "Period", "count", options.show_total_period),
    { name = "sym", hidden = true }, { name = "dso", hidden = true }, unpack(more),
  }
end

---@param options table<string, any>
---@param columns xperf.Column[]
---@param suffix string Of the tables' names.
---@return fun(cost: xperf.FunctionCost, rows: xperf.Sheet): xperf.Table # The rows have `samples` and `period`.
local function table_maker(options, columns, suffix)
  local scope, measure = (options.percent_type or "local-period"):match("(.*)%-(.*)")
  measure = measure == "hits" and "samples" or "period"
  return function(cost, rows)
    local tally, amounts, shares = cost.tally, rows.columns[measure], {}
    local whole = (scope == "global" and tally or cost)[measure]
    for i, amount in pairs(amounts) do shares[i] = whole > 0 and 100 * amount / whole or 0 end
    rows:put("overhead", shares)
    if options.format ~= "text" then
      rows:fill("sym", function() return cost.label end)
      rows:fill("dso", function() return cost.dso.name end)
    end
    return {
      name = tally.name .. suffix, columns = columns, sheet = rows,
      title = ("%s in %s: %.2f%% of %s, %s samples"):format(cost.label, cost.dso.name, costs.share(cost), tally.name,
        units.whole(cost.samples)),
    }
  end
end

---@param list xperf.Listing
---@param i integer
---@return boolean
local function starts_line(list, i)
  return list.file[i] ~= nil and (list.file[i] ~= list.file[i - 1] or list.line[i] ~= list.line[i - 1])
end

---@param list xperf.Listing
---@param i integer
---@param full_paths? boolean
---@return string
local function heading_of(list, i, full_paths)
  local inlined, source, file = list.inlined[i], list:source(i), list.file[i]
  return ("%s:%d%s%s%s"):format(full_paths and file or base_names[file], list.line[i],
    inlined and " (" .. inlined .. ")" or "", source and "  " or "", source or "")
end

---@param cost xperf.FunctionCost
---@param list xperf.Listing
---@param options table<string, any>
---@param headed boolean A source line has a row before its instructions, with no offset or cost.
---@return xperf.Sheet
---@return table<integer, integer> instructions Each row's place in the listing.
local function rows_of(cost, list, options, headed)
  local rows, at = sheet.new(list.count), cost.at
  for i = 1, headed and list.count or 0 do rows.count = rows.count + (starts_line(list, i) and 1 or 0) end
  local places, offsets, texts, samples, periods = rows:blank(), rows:blank(), rows:blank(), {}, {}
  local row, none = 0, options.format ~= "text" and NO_COST or nil
  for i = 1, list.count do
    if headed and starts_line(list, i) then row, texts[row + 1] = row + 1, heading_of(list, i, options.full_paths) end
    local own = at[list.offset[i]] or none
    row = row + 1
    places[row], offsets[row], texts[row] = i, list.offset[i], list.text[i]
    if own then samples[row], periods[row] = own.samples, own.period end
  end
  rows.columns = { offset = offsets, instruction = texts, samples = samples, period = periods }
  return rows, places
end

---In text, source lines are rows of their own instead of columns.
---@param options table<string, any> The command's.
---@return xperf.Tabulator
function tables.of_instructions(options)
  local for_people, with_source = options.format == "text", options.source ~= false
  local headed, beside = for_people and with_source, with_source and not for_people
  local table_of = table_maker(options, after_costs(options, {
    { name = "address", title = "Address", render = or_blank, hidden = not options.addresses },
    { name = "offset", title = "Offset", format = "id", render = render_offset },
    { name = "bytes", title = "Bytes", render = or_blank, hidden = not options.asm_raw },
    { name = "instruction", title = headed and "Source and instructions" or "Instruction",
      render = function(text, row) return text or "", headed and text and row.offset and "  " or nil end },
    { name = "file", title = "Line", hidden = not beside,
      render = function(file, row) return file and place_of(file, row.line, options.full_paths) or "" end },
    { name = "line", hidden = true }, { name = "inlined", hidden = true }, { name = "target", hidden = true },
    { name = "source", title = "Source", render = or_blank, hidden = not beside },
  }), "")
  local computed = {
    address = options.addresses or not for_people, bytes = options.asm_raw or not for_people, source = not for_people,
  }
  return function(cost, list)
    local rows, places = rows_of(cost, list, options, headed)
    for name, is_needed in pairs(computed) do
      if is_needed then rows:fill(name, function(row) return places[row] and list[name](list, places[row]) end) end
    end
    if not for_people then
      for _, name in ipairs({ "file", "line", "inlined", "target" }) do rows:put(name, list[name]) end
    end
    return table_of(cost, rows)
  end
end

---The source lines that have samples, the hottest first.
---@param options table<string, any> The command's.
---@return xperf.Tabulator
function tables.of_lines(options)
  local table_of = table_maker(options, after_costs(options, {
    { name = "file", title = "Line",
      render = function(file, row) return file and place_of(file, row.line, options.full_paths) or "??:0" end },
    { name = "line", hidden = true }, { name = "source", title = "Source", render = or_blank },
  }), " lines")
  return function(cost, list)
    local firsts, samples, periods, by_place = {}, {}, {}, {}
    for i = 1, list.count do
      local own = cost.at[list.offset[i]]
      if own then
        local place = list.file[i] and place_of(list.file[i], list.line[i], true) or ""
        local row = by_place[place] or #firsts + 1
        by_place[place], firsts[row] = row, firsts[row] or i
        samples[row], periods[row] = (samples[row] or 0) + own.samples, (periods[row] or 0) + own.period
      end
    end
    local rows = sheet.new(#firsts)
    rows.columns = { samples = samples, period = periods }
    for _, name in ipairs({ "file", "line", "offset" }) do
      rows:fill(name, function(row) return list[name][firsts[row]] end)
    end
    rows:fill("source", function(row) return list:source(firsts[row]) end)
    return table_of(cost, rows:sorted({ { name = "period", descending = true }, { name = "offset" } }))
  end
end

return tables
