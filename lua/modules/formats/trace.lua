-- The Trace Event format, which Perfetto and Chrome's about:tracing open. It draws the tables that have the columns
-- `start`, `duration`, `pid`, `tid`, `name` and `category`. Those of one thread and one category must not overlap,
-- unless the table has a column `id` that tells its rows apart.
local xperf = require("xperf")

local NEEDED = { "start", "duration", "pid", "tid", "name", "category" }

local function is_drawn(t)
  for _, name in ipairs(NEEDED) do
    if not t:has(name) then return false end
  end
  return true
end

-- `fields` holds each field's name in the format, and then its column.
local function write_events(out, t, phase, fields, opening, closing)
  local columns = {}
  for i = 1, #fields, 2 do columns[#columns + 1] = { name = fields[i + 1], before = fields[i] .. ":" } end
  local start = (',\n{"ph":"%s",%s'):format(phase, opening or "")
  out:rows(t, { columns = columns, escape = "json", separator = ",", start = start, finish = closing or "}" })
end

local function write_names(out, t)
  local threads = t:group({ "pid", "tid" }, { { name = "comm", combine = "first" } })
  local fields = { '"pid"', "pid", '"tid"', "tid", '"args":{"name"', "comm" }
  write_events(out, threads, "M", fields, '"name":"thread_name",', "}}")
  write_events(out, threads:filter("pid == tid"), "M", fields, '"name":"process_name",', "}}")
end

local function write_slices(out, t)
  t = t:add { name = "ts", formula = "start / 1000" }:add { name = "dur", formula = "duration / 1000" }
  local function fields(...) return { '"pid"', "pid", '"tid"', "tid", '"cat"', "category", '"name"', "name", ... } end
  if t:has("id") then
    write_events(out, t, "b", fields('"ts"', "ts", '"id"', "id"))
    write_events(out, t:add { name = "ended", formula = "ts + dur" }, "e", fields('"ts"', "ended", '"id"', "id"))
  elseif t:has("stack") then
    write_events(out, t, "X", fields('"ts"', "ts", '"dur"', "dur", '"args":{"stack"', "stack"), nil, "}}")
  else
    write_events(out, t, "X", fields('"ts"', "ts", '"dur"', "dur"))
  end
end

return xperf.format {
  about = "A timeline of threads, states and spans, for Perfetto",
  timeline = true,
  write = function(document, out)
    local drawn = {}
    for _, t in ipairs(document.tables) do drawn[#drawn + 1] = is_drawn(t) and t or nil end
    if not drawn[1] then xperf.fail("there is no timeline here; --format trace is for 'report' and 'script -s'") end
    out:write('{"displayTimeUnit":"ms","traceEvents":[\n')
    out:write('{"ph":"M","pid":0,"tid":0,"name":"title","args":{"name":', xperf.json(document.title or "xperf"), "}}")
    for _, t in ipairs(drawn) do
      if t:has("comm") then write_names(out, t:sort("-start")) end
      write_slices(out, t)
    end
    out:write("\n]}\n")
  end,
}
