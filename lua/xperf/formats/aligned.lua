---Lays a table out in columns, for people.
local fields = require("xperf.formats.fields")
local lists = require("xperf.lists")
local render = require("xperf.core.render")
local text = require("xperf.core.text")
local vector = require("xperf.core.vector")

local aligned = {}

local NARROWEST, WIDEST_PADDING = 12, 80

---What does not depend on which of a table's rows are printed.
---@class xperf.AlignedColumns
---@field shown xperf.ShownColumn[]
---@field list xperf.Field[]
---@field body xperf.Fields
---@field headings xperf.Fields
---@field title_widths integer[]

---Narrows the widest columns of text until the table fits.
---@param shown xperf.ShownColumn[]
---@param widths integer[] Changed in place.
---@param available integer
function aligned.narrow(shown, widths, available)
  local total = render.GAP * (#widths - 1)
  for i, width in ipairs(widths) do
    widths[i] = math.min(width, math.max(available, NARROWEST))
    total = total + widths[i]
  end
  for _ = available, total - 1 do
    local widest, widest_score = nil, 0
    for i, column in ipairs(shown) do
      -- A column that knows how to shorten its names holds the subject of the table, and keeps more.
      local score = column.numeric and 0 or widths[i] * (column.shorten and 1 or 2)
      if widths[i] > NARROWEST and score > widest_score then widest, widest_score = i, score end
    end
    if not widest then return end
    widths[widest] = widths[widest] - 1
  end
end

---@param tbl xperf.Table
---@param shown xperf.ShownColumn[]
---@return xperf.Field[]
local function fields_of(tbl, shown)
  local list = {}
  for i, column in ipairs(shown) do
    list[i] = fields.shown(tbl, column.name, "-")
    list[i].is_right_aligned, list[i].is_share = column.numeric, column.format == "percent"
  end
  return list
end

---@param whole xperf.Table
---@param shown xperf.ShownColumn[]
---@return xperf.AlignedColumns
function aligned.prepare(whole, shown)
  local list, headings, title_widths = fields_of(whole, shown), {}, {}
  for i, column in ipairs(shown) do
    headings[i] = { style = "exact", missing = column.title, is_right_aligned = column.numeric }
    title_widths[i] = text.width(text.inert(column.title))
  end
  return {
    shown = shown, list = list, body = render.fields(list), headings = render.fields(headings),
    title_widths = title_widths,
  }
end

---Narrows the columns to a terminal's width, and lets each that knows how shorten the cells that no longer fit.
---@param prepared xperf.AlignedColumns
---@param widths integer[] Changed in place.
---@param available integer
---@param first integer
---@param last integer
---@return xperf.Fields body
local function fitted(prepared, widths, available, first, last)
  local widest, list = lists.copy(widths), lists.copy(prepared.list)
  aligned.narrow(prepared.shown, widths, available)
  for i, column in ipairs(prepared.shown) do
    if column.shorten and widths[i] < widest[i] then
      local texts = {}
      for position = first, last do
        local cell = prepared.body:cell(i, position)
        texts[position] = text.width(cell) > widths[i] and column.shorten(cell, widths[i]) or nil
      end
      list[i] = { vector = vector.of_values(texts, last), otherwise = list[i], style = "exact" }
    end
  end
  return render.fields(list)
end

---@class xperf.Alignment
---@field widths integer[]
---@field body xperf.Fields
---@field totals? xperf.Fields

---@param prepared xperf.AlignedColumns For the table's whole.
---@param tbl xperf.Table
---@param available? integer The width of the terminal.
---@return xperf.Alignment
function aligned.measure(prepared, tbl, available)
  local widths, body, _, skipped = lists.copy(prepared.title_widths), prepared.body, tbl:whole()
  body:measure(widths, skipped + 1, skipped + tbl.count)
  local totals_table = fields.totals_of(tbl)
  local totals = totals_table and render.fields(fields_of(totals_table, prepared.shown))
  if totals then totals:measure(widths, 1, 1) end
  if available then
    body = fitted(prepared, widths, available, skipped + 1, skipped + tbl.count)
  else
    for i = 1, #widths do widths[i] = math.min(widths[i], WIDEST_PADDING) end
  end
  return { widths = widths, body = body, totals = totals }
end

return aligned
