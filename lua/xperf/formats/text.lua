---Aligned tables for people. On a terminal long names are shortened to fit; elsewhere nothing is cut.
local ansi = require("xperf.ansi")
local cells = require("xperf.table.cells")
local new_table = require("table.new")
local sheet = require("xperf.table.sheet")
local text = require("xperf.core.text")

local GAP, NARROWEST, WIDEST_PADDING = 2, 12, 80
local line = require("string.buffer").new()
local SPACES = setmetatable({}, { __index = function(known, count)
  known[count] = (" "):rep(count)
  return known[count]
end })

---@class xperf.TextColumn
---@field column xperf.Column
---@field texts string[] The title is at 0.
---@field leads string[] What goes in front of each text.
---@field widths integer[] Of the two together.
---@field width integer
---@field numeric boolean

---@param column xperf.Column
---@param tbl xperf.Table|{rows: table[]}
---@return xperf.TextColumn
local function measure(column, tbl)
  local _, row_at, count = sheet.read(tbl)
  local title = text.inert(column.title or column.name)
  local texts, leads, widths = new_table(count, 0), new_table(count, 0), new_table(count, 0)
  local widest, name, last = text.width(title), column.name, nil
  texts[0], leads[0], widths[0] = title, "", widest
  for i = 1, count do
    local row = row_at(i)
    -- Neighbouring rows often have the same value.
    if i > 1 and rawequal(row[name], last) and not column.render then
      texts[i], leads[i], widths[i] = texts[i - 1], "", widths[i - 1]
    else
      last, texts[i], leads[i] = row[name], cells.pieces(column, row)
      widths[i] = #leads[i] + text.width(texts[i])
      widest = math.max(widest, widths[i])
    end
  end
  return {
    column = column, texts = texts, leads = leads, widths = widths, width = widest,
    numeric = cells.is_numeric(column, tbl),
  }
end

---Narrows the widest text columns until the table fits.
---@param measured xperf.TextColumn[]
---@param available integer
local function narrow(measured, available)
  local total = GAP * (#measured - 1)
  for _, entry in ipairs(measured) do
    entry.width = math.min(entry.width, math.max(available, NARROWEST))
    total = total + entry.width
  end
  for _ = available, total - 1 do
    local widest, widest_score = nil, 0
    for _, entry in ipairs(measured) do
      -- A column that knows how to shorten its names holds the subject of the table, and keeps more.
      local score = entry.numeric and 0 or entry.width * (entry.column.shorten and 1 or 2)
      if entry.width > NARROWEST and score > widest_score then widest, widest_score = entry, score end
    end
    if not widest then return end
    widest.width = widest.width - 1
  end
end

---@param entry xperf.TextColumn
---@param index integer
---@return string cell
---@return string padding
local function fitted(entry, index)
  local cell = entry.leads[index] .. entry.texts[index]
  if entry.widths[index] > entry.width then
    cell = entry.column.shorten and entry.column.shorten(cell, entry.width) or cell
    if text.width(cell) > entry.width then cell = text.fit(cell, entry.width - 1) .. "…" end
  end
  return cell, SPACES[entry.width - text.width(cell)]
end

---@param entry xperf.TextColumn
---@param row? table
---@return xperf.Ink?
local function colour_of(entry, row)
  if not row then return "bold" end
  local share = entry.column.format == "percent" and row[entry.column.name]
  if type(share) ~= "number" then return nil end
  return share >= 5 and "red" or math.abs(share) >= 0.5 and "green" or nil
end

---@param measured xperf.TextColumn[]
---@param index integer
---@param row? table
---@param output xperf.Sink
local function write_line(measured, index, row, output)
  local last = #measured
  while last > 1 and measured[last].widths[index] == 0 do last = last - 1 end
  for i = 1, last do
    local entry = measured[i]
    local lead, cell = entry.leads[index], entry.texts[index]
    local padding = SPACES[math.max(math.min(entry.width, WIDEST_PADDING) - entry.widths[index], 0)]
    if output.columns then lead, cell, padding = "", fitted(entry, index) end
    if output.colour then lead, cell = "", ansi.paint(lead .. cell, colour_of(entry, row)) end
    if entry.numeric then line:put(padding, lead, cell) else line:put(lead, cell, i < last and padding or "") end
    line:put(i < last and "  " or "\n")
  end
  output:write_buffer(line)
end

---@param tbl xperf.Table
---@param output xperf.Sink
---@param headed boolean
local function write_table(tbl, output, headed)
  local measured, count, row_at, with_totals = {}, sheet.read(tbl)
  for i, column in ipairs(cells.visible_columns(tbl)) do measured[i] = measure(column, tbl) end
  if output.columns then narrow(measured, output.columns) end
  if headed and tbl.title then output:write("# " .. text.inert(tbl.title) .. "\n") end
  if headed then write_line(measured, 0, nil, output) end
  for i = 1, with_totals do
    write_line(measured, i, row_at(i), output)
    if tbl.detail and i <= count then tbl.detail(row_at(i), output) end
  end
end

---@class xperf.TextFormat: xperf.Format
local format = {
  -- The browser aligns its rows in the same way.
  measure = measure, narrow = narrow, fitted = fitted,
  write = function(document, output, options)
    for i, tbl in ipairs(document.tables) do
      if i > 1 then output:write("\n") end
      write_table(tbl, output, not (options and options.rows_only))
    end
  end,
}

return format
