---Writes a document as one HTML page that needs nothing else. The page's script, in the folder `page`, builds
---everything from JSON, so no name is ever markup. page/data.d.ts describes that JSON.
local json = require("xperf.core.json")
local lists = require("xperf.lists")
local maps = require("xperf.maps")
local page_tables = require("xperf.export.page_tables")
local system = require("xperf.core.system")
local text = require("xperf.core.text")

local page = {}

local FOLDER = require("xperf.host").home .. "/lua/xperf/export/page/"
local MOST_SLICES = 300
local MOST_LISTED = 3
local CONTEXT_LINES = 2

---@param name string
---@return string
local function shipped(name)
  return assert(system.read_file(FOLDER .. name))
end

---Writes one of the script's modules after those that it imports. A page can import only files, so each module
---becomes a function that gives its exports.
---@param name string
---@param is_written table<string, boolean>
---@param out xperf.Output
local function write_module(name, is_written, out)
  if is_written[name] then return end
  is_written[name] = true
  local code = shipped(name):gsub('\nimport {[^}]*} from "%./([%w.]+)";', function(imported)
    write_module(imported, is_written, out)
    return ""
  end)
  local exported = {}
  for exported_name in code:gmatch("\nexport %l+ ([%w_]+)") do exported[#exported + 1] = exported_name end
  local names = "{ " .. table.concat(exported, ", ") .. " }"
  out:write("const ", names, " = (() => {\n", (code:gsub("\nexport ", "\n")), "return ", names, ";\n})();\n")
end

-- What was measured ------------------------------------------------------------------------------------------------

---@param values string[]
---@return string
local function listed(values)
  values = lists.unique(values)
  local first = table.concat(values, ", ", 1, math.min(#values, MOST_LISTED))
  return #values > MOST_LISTED and ("%s and %d more"):format(first, #values - MOST_LISTED) or first
end

---@param document xperf.Document
---@return string[][] # Pairs of a label and its text.
local function facts_of(document)
  local facts, found = {}, maps.memo(function() return {} end)
  local function add(label, value) facts[#facts + 1] = value and value ~= "" and { label, text.inert(value) } or nil end
  local duration = 0
  for _, source in ipairs(document.measured) do
    for _, field in ipairs({ "command", "host", "file" }) do lists.append(found[field], { source[field] }) end
    lists.append(found.events, source.events)
    duration = duration + (source.duration or 0)
  end
  add("Command", listed(found.command))
  add("Host", listed(found.host))
  add("Duration", duration > 0 and text.number(duration, "duration"))
  add(lists.unique(found.events)[2] and "Events" or "Event", listed(found.events))
  add("Filters", document.selection)
  return facts
end

-- Profiles ---------------------------------------------------------------------------------------------------------

---@param duration number
---@return number # The shortest round length of a slice that leaves few enough of them.
local function slice_length(duration)
  local length = 1000
  while true do
    for _, factor in ipairs({ 1, 2, 5 }) do
      if duration < MOST_SLICES * factor * length then return factor * length end
    end
    length = length * 10
  end
end

---@param profile xperf.Profile
---@return table<string, table<string, string>>? # The lines that have samples and their neighbours, by file and number.
local function sources_of(profile)
  local sources = {}
  for _, frame in ipairs(profile.source_of and profile:all_frames() or {}) do
    local lines = frame.file and frame.line and profile.source_of(frame.file) or {}
    for number = (frame.line or 0) - CONTEXT_LINES, (frame.line or 0) + CONTEXT_LINES do
      if lines[number] then
        sources[frame.file] = sources[frame.file] or {}
        sources[frame.file][tostring(number)] = text.inert(lines[number])
      end
    end
  end
  return next(sources) and sources
end

---@param track xperf.ProfileTrack
---@return table
local function track_data(track)
  local thread = track.thread
  local id = thread and (track.recording > 1 and ("%d.%d"):format(thread.tid, track.recording) or tostring(thread.tid))
  return {
    measure = track.measure, state = track.state, is_rest = track.is_rest,
    thread = thread and { id = id, name = thread.comm, tid = thread.tid },
  }
end

---@param profile xperf.Profile
---@param out xperf.Output
local function write_profile(profile, out)
  local data = maps.merge(maps.copy(profile.page), {
    title = profile.title, measures = profile.measures, tracks = {}, sources = sources_of(profile),
  })
  local step = slice_length(profile.export:last_time())
  for i, track in ipairs(profile.tracks) do
    data.tracks[i] = track_data(track)
    if track.thread then data.time_step = step end
  end
  out:write(json.encode(data):sub(1, -2), ",")
  profile.export:put_page_data(step, out.buffer)
  out:write("}")
end

---@param document xperf.Document
---@param out xperf.Output
local function write_data(document, out)
  local numbers = {}
  out:write('{"profiles":[')
  for _, profile in ipairs(document.profiles or {}) do
    if profile.tracks[1] then
      out:write(numbers[1] and ",\n" or "")
      write_profile(profile, out)
      numbers[profile] = #numbers
      numbers[#numbers + 1] = profile
    end
  end
  out:write('],\n"tables":[')
  for i, tbl in ipairs(document.tables) do
    local profile = document.table_profiles and document.table_profiles[tbl]
    out:write(i > 1 and ",\n" or "")
    local link = profile and numbers[profile] and { profile = numbers[profile], nodes = profile.row_nodes }
    page_tables.write(tbl, link or {}, out)
  end
  local notes = {} -- some tables find theirs as they are read
  for i, note in ipairs(document.notes) do notes[i] = text.inert(note.message) end
  out:write("],\n", json.encode({
    title = text.inert(document.title or ""), facts = facts_of(document), notes = notes, plots = document.plots or {},
  }):sub(2))
end

---Writes a document as the interactive HTML page.
---@param document xperf.Document
---@param out xperf.Output
function page.write(document, out)
  local before_style, before_data, before_script, rest =
    shipped("page.html"):match("^(.-){style}(.-){data}(.-){script}(.*)$")
  out:write(before_style, shipped("page.css"), before_data)
  write_data(document, out)
  out:write(before_script)
  write_module("main.js", {}, out)
  out:write(rest)
end

return page
