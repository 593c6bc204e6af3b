---One page that needs nothing else. Its script builds everything from JSON, so no name is ever markup.
local json = require("xperf.core.json")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local outputs = require("xperf.formats.output")
local system = require("xperf.core.system")
local tables = require("xperf.table")
local text = require("xperf.core.text")

local FOLDER = require("xperf.host").home .. "/lua/xperf/formats/html/"
local SCRIPTS = { "common.js", "stacks.js", "flame.js", "timeline.js", "plots.js", "tables.js", "main.js" }

---@type xperf.FlameStyle
local STYLE = { default_key = "comm", threads = true, times = "sliced", all_events = true, has_tables = true }

---Values over time.
---@class xperf.Plot
---@field title string
---@field unit? string
---@field series {name: string, times: number[], values: number[]}[]

---@class xperf.Document
---@field plots? xperf.Plot[]
---@field title? string

---@param name string
---@return string
local function shipped(name)
  return assert(system.read_file(FOLDER .. name))
end

---A row is its cells as people see them, the numbers that they sort by, and any lines under it.
---@param tbl xperf.Table
---@param sink xperf.Sink
local function write_table(tbl, sink)
  if not tables.is(tbl) then tbl = tables.new(tbl) end
  local headings, fields, numbers = {}, {}, {}
  for i, column in ipairs(tbl:shown_columns()) do
    headings[i] = {
      title = text.inert(column.title), numeric = column.numeric,
      share = column.format == "percent" and not tbl:column(column.name).signed,
    }
    fields[i] = { name = column.name, shown = true }
    numbers[i] = { name = column.numeric and column.name or nil, separator = i == 1 and "],[" or nil }
  end
  sink:write(('{"title":%s,"columns":%s,"hasTotals":%s,"rows":['):format(
    text.json(text.inert(tbl.title or tbl.name)), json.encode(headings), tostring(tbl.totals ~= nil)))
  local out = outputs.over(sink)
  local pattern = { columns = lists.append(fields, numbers), escape = "json", separator = ",", between = ",\n" }
  local body = maps.merge({ start = "[[", finish = "]]" }, pattern)
  if tbl.detail then
    body.columns, body.finish = lists.append(lists.copy(fields), { { name = " detail", separator = "]," } }), "]"
    out:rows(tbl:add({ name = " detail", value = function(row)
      return outputs.capture(function(lines) tbl.detail(row, lines) end)
    end }), body)
  else
    out:rows(tbl, body)
  end
  out:totals(tbl, maps.merge({ start = tbl.count > 0 and ",\n[[" or "[[", finish = "]]" }, pattern))
  sink:write("]}")
end

---@param flame xperf.Flame
---@param output xperf.Sink
local function write_flame(flame, output)
  local tracks = {}
  for i, track in ipairs(flame.tracks) do
    local thread = track.thread
    tracks[i] = { measure = track.measure, name = thread and text.inert(thread.comm), tid = thread and thread.tid }
  end
  output:write(('{"title":%s,"timeStep":%s,"measures":%s,"tracks":%s,'):format(
    json.encode(flame.title), json.encode(flame.time_step), json.encode(flame.measures), json.encode(tracks)))
  flame.stacks:put("page_data", output)
  output:write("}")
end

---@generic T
---@param name string
---@param items T[]
---@param write fun(item: T, output: xperf.Sink)
---@param output xperf.Sink
local function write_list(name, items, write, output)
  output:write((',\n"%s":['):format(name))
  for i, item in ipairs(items) do
    output:write(i > 1 and ",\n" or "")
    write(item, output)
  end
  output:write("]")
end

---@param document xperf.Document
---@param output xperf.Sink
local function write_data(document, output)
  local flames, notes, origin = lists.copy(document.flames), {}, document.origin
  for _, tbl in ipairs(document.tables) do flames[#flames + 1] = require("xperf.export.table_stacks")(tbl, STYLE) end
  for i, note in ipairs(document.quality) do notes[i] = text.inert(note.message) end
  output:write(('{"title":%s,"duration":%s,"notes":%s,"plots":%s'):format(
    text.json(text.inert(document.title or origin and origin.title or "")), json.encode(origin and origin.duration),
    json.encode(notes), json.encode(document.plots or {})))
  write_list("flames", flames, write_flame, output)
  write_list("tables", document.tables, write_table, output)
  output:write("}")
end

---@type xperf.Format
return {
  holds_notes = true,
  flame_style = STYLE,
  whole_series = true,
  write = function(document, output)
    local before_style, before_data, before_script, rest =
      shipped("page.html"):match("^(.-){style}(.-){data}(.-){script}(.*)$")
    output:write(before_style .. shipped("page.css") .. before_data)
    write_data(document, output)
    output:write(before_script)
    for _, name in ipairs(SCRIPTS) do output:write(shipped(name)) end
    output:write(rest)
  end,
}
