---The profile of a script's hist that has stacks among its keys. The other keys become root frames.
local exact = require("xperf.core.exact")
local maps = require("xperf.maps")
local names = require("xperf.samples.names")
local profiles = require("xperf.export.profile")
local text = require("xperf.core.text")

local UNITS = { duration = "nanoseconds", size = "bytes" }

---@class xperf.StackRows
---@field rows table[] With the keys as objects. All of them, whatever the printed table's limit.
---@field keys xperf.Column[]
---@field sums xperf.Column[]

---@param rows table[]
---@param column xperf.Column
---@return number[]? weights Nothing if one is negative or has a fraction.
local function weights_of(rows, column)
  local weights = {}
  for i, row in ipairs(rows) do
    local value = row[column.name]
    weights[i] = getmetatable(value) == "stats" and value.sum or value
    if exact.is_integer(weights[i]) then weights[i] = weights[i].number end
    if weights[i] < 0 or weights[i] % 1 ~= 0 then return nil end
  end
  return weights
end

---@param profile xperf.Profile
---@param keys xperf.Column[]
---@param frames xperf.ProfileFrame[] It gains those that are new.
---@return fun(row: table): integer # The node at which a row's stacks end.
local function path_finder(profile, keys, frames)
  local style, export = profile.style, profile.export
  local function added(frame)
    frames[#frames + 1] = frame
    return #frames
  end
  local of_label = maps.memo(function(name) return added(profiles.label_frame(style, name)) end)
  local of_code = maps.memo(function(frame)
    local numbers, calls = {}, frame.inlines or { frame }
    for i = #calls, 1, -1 do
      local call = calls[i]
      local file = style.lines and call.file or nil
      local described = profiles.code_frame(style, call.sym, profiles.name_of(call.sym), file, file and call.line)
      numbers[#numbers + 1] = added(described)
    end
    return numbers
  end)
  local function below(node, stack)
    if stack.cut then node = export:call(node, of_label[names.CUT]) end
    for i = #stack, 1, -1 do
      for _, number in ipairs(of_code[stack[i]]) do node = export:call(node, number) end
    end
    return node
  end
  return function(row)
    local node, stacks = 0, {}
    for _, column in ipairs(keys) do
      local value = row[column.name]
      if getmetatable(value) == "stack" then
        stacks[#stacks + 1] = value
      else
        node = export:call(node, of_label[text.cell(value, column.format)])
      end
    end
    for _, stack in ipairs(stacks) do node = below(node, stack) end
    return node ~= 0 and node or export:call(0, of_label["[no stack]"])
  end
end

---@param source xperf.StackRows
---@param style xperf.StackStyle
---@param title string
---@param printed_rows table[] Those of the table, whose nodes the page is told.
---@return xperf.Profile
return function(source, style, title, printed_rows)
  local profile, frames, by_track = profiles.new(style), {}, {}
  for _, column in ipairs(source.sums) do
    local weights = (style.all_events or not by_track[1]) and weights_of(source.rows, column)
    if weights then
      table.insert(by_track, weights)
      table.insert(profile.tracks, { measure = #by_track, labels = {}, weight = 0, samples = #source.rows })
      table.insert(profile.measures,
        { name = text.inert(column.title or column.name), unit = UNITS[column.format] or "count" })
    end
  end
  local node_of, nodes = path_finder(profile, source.keys, frames), {}
  for i, row in ipairs(source.rows) do
    local node = node_of(row)
    for number, weights in ipairs(by_track) do
      profile.export:add(number, node, weights[i])
      profile.tracks[number].weight = profile.tracks[number].weight + weights[i]
    end
  end
  for i, row in ipairs(style.tables and printed_rows or {}) do nodes[i] = node_of(row) end
  profiles.finish(profile, #frames, function(number) return frames[number] end)
  for i, node in ipairs(nodes) do nodes[i] = profile.export:final_node(node) end
  profile.title, profile.row_nodes = text.inert(title), nodes
  return profile
end
