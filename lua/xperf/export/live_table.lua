---Describes a report's table to the HTML page, which then computes it for whatever the reader selects. The page can do
---that for keys and the plain measures; any other table is written as it stands.
local measures = require("xperf.query.measures")
local text = require("xperf.core.text")

local MEASURES = { "overhead", "children", "samples", "period" }

---@param section xperf.Section
---@return boolean
local function is_plain(section)
  local spec = section.spec
  return section.rows == "samples" and not (section.method or spec.filter or spec.totals or spec.is_combined)
    and spec.event == section.options.only_event and not (section.children and section:is_nested())
end

---@param column xperf.BoundColumn
---@return string?
local function measure_name(column)
  for _, name in ipairs(MEASURES) do
    if column.measure == measures.find(name) and not column.event then return name end
  end
end

---@param key xperf.Key
---@param root_keys xperf.Key[]
---@return integer? # Its place among them, from 0.
local function root_index(key, root_keys)
  for index, other in ipairs(root_keys) do
    if other.name == key.name and other.argument == key.argument then return index - 1 end
  end
end

---@param section xperf.Section
---@param root_keys xperf.Key[] Those that the profile has as its outermost frames.
---@return table? description The page's `LiveTableData`; nothing if the page cannot compute the table.
---@return xperf.Key[] frame_keys Those whose values the page needs for each frame.
return function(section, root_keys)
  if not is_plain(section) then return nil, {} end
  local columns, frame_keys, order = {}, {}, nil
  for _, column in ipairs(section.columns) do
    local key, described = section.keys[column.key], { title = text.inert(column.title or column.name) }
    if key and key.source.of_callers then
      frame_keys[#frame_keys + 1] = key
      described.cell, described.names_function = #frame_keys - 1, key.source.depends_on == "sym" and not key.value
    elseif key then
      described.root = not key.times_samples and not key.spans_events and root_index(key, root_keys) or nil
    else
      described.measure = measure_name(column)
    end
    local is_shown = not column.hidden and not column.internal
    local is_known = (described.cell or described.root or described.measure) and not column.render
    if is_shown and not is_known or key and not is_shown then return nil, {} end
    if is_shown then columns[#columns + 1] = described end
    local orders = not section.orderings[1] or section.orderings[1] == "-" .. column.name
    if is_shown and described.measure and orders then order = order or #columns - 1 end
  end
  if not order then return nil, {} end
  return {
    title = text.inert(section.spec.title or ""), columns = columns, order = order, hierarchy = section:is_nested(),
    least = section.percent_limit, limit = section.spec.limit,
  }, frame_keys
end
