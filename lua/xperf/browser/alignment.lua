---Aligns the cells of the rows that the browser shows.
local cells = require("xperf.table.cells")
local text = require("xperf.core.text")

local GAP, NARROWEST, WIDEST_PADDING = 2, 12, 80

---A column as it is laid out, for one table after another. Neighbouring rows often have the same value, so only the
---first of them has a text.
---@class xperf.TextColumn
---@field column xperf.Column
---@field starts integer[] The row at which each text begins; the first is the title, at row 0.
---@field texts string[]
---@field leads string[] What goes in front of each.
---@field width integer
---@field numeric boolean
---@field taken integer How many texts `advance` has passed. It sets the rest.
---@field lead string
---@field cell string
---@field padding integer

---@param column xperf.Column
---@return xperf.TextColumn
local function text_column(column)
  return {
    column = column, starts = { 0 }, texts = { text.inert(column.title or column.name) }, leads = { "" }, width = 0,
    numeric = false, taken = 0, lead = "", cell = "", padding = 0,
  }
end

---@param entry xperf.TextColumn
---@param count integer
---@param row_at fun(position: integer): table
local function measure(entry, count, row_at)
  local column, starts, texts, leads, runs = entry.column, entry.starts, entry.texts, entry.leads, 1
  local width, name, last, last_subject = text.width(texts[1]), column.name, nil, nil
  local subject_of = column.subject_of
  local varies = column.render and not subject_of
  for i = 1, count do
    local row = row_at(i)
    local value, subject = row[name], subject_of and subject_of(row)
    if varies or i == 1 or not rawequal(value, last) or subject ~= last_subject then
      runs, last, last_subject = runs + 1, value, subject
      starts[runs], texts[runs], leads[runs] = i, cells.pieces(column, row)
      width = math.max(width, #leads[runs] + text.width(texts[runs]))
    end
  end
  starts[runs + 1], entry.width, entry.taken = nil, width, 0
  entry.numeric = cells.is_numeric(column, count, row_at)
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

---Moves on to a row, each in turn.
---@param entry xperf.TextColumn
---@param index integer
---@param cut boolean
---@return boolean changed
local function advance(entry, index, cut)
  if entry.starts[entry.taken + 1] ~= index then return false end
  entry.taken = entry.taken + 1
  local lead, cell = entry.leads[entry.taken], entry.texts[entry.taken]
  if cut and #lead + text.width(cell) > entry.width then
    lead, cell = "", entry.column.shorten and entry.column.shorten(lead .. cell, entry.width) or lead .. cell
    if text.width(cell) > entry.width then cell = text.fit(cell, entry.width - 1) .. "…" end
  end
  entry.lead, entry.cell = lead, cell
  entry.padding = math.max(math.min(entry.width, cut and math.huge or WIDEST_PADDING) - #lead - text.width(cell), 0)
  return true
end

return { column = text_column, measure = measure, narrow = narrow, advance = advance }
