---Builds plain tables from libyaml's events. Scalars stay text: a schema gives them their types.
local fail = require("xperf.fail")
local host = require("xperf.host")
local place = require("xperf.module.place")
local source = require("xperf.module.source")

local yaml = {}

local MOST_NODES = 1e6 -- counting what aliases repeat
local NULL = { [""] = true, ["~"] = true, null = true, Null = true, NULL = true }

---@alias xperf.YamlLines table<string|integer, integer>

---@class xperf.YamlParser
---@field file string
---@field events any[]
---@field at integer
---@field nodes integer
---@field anchors table<string, {value: any, nodes: integer}>
---@field lines table<table, xperf.YamlLines>

---The keys of each mapping, in the order of the file.
---@type table<table, string[]>
yaml.key_order = setmetatable({}, { __mode = "k" })

local parse_node

---@param parser xperf.YamlParser
---@return boolean
local function at_end(parser)
  local ended = parser.events[parser.at] == "end"
  if ended then parser.at = parser.at + 3 end
  return ended
end

---@param parser xperf.YamlParser
---@return any[]
local function parse_list(parser)
  local list, lines = {}, {}
  while not at_end(parser) do
    local item, line = parse_node(parser)
    if item == nil then fail("%s:%d: an empty list item; fill it in or remove it", parser.file, line) end
    list[#list + 1], lines[#list + 1] = item, line
  end
  parser.lines[list] = lines
  return list
end

---@param parser xperf.YamlParser
---@return table
local function parse_map(parser)
  local map, lines, order, merged = {}, {}, {}, nil
  while not at_end(parser) do
    local key, line = parse_node(parser)
    if type(key) ~= "string" then fail("%s:%d: a key must be a name", parser.file, line) end
    if lines[key] then
      fail("%s:%d: duplicate key '%s', first given on line %d", parser.file, line, key, lines[key])
    end
    local value = parse_node(parser)
    lines[key] = line
    if key == "<<" and yaml.key_order[value] then
      merged = value
    else
      map[key], order[#order + 1] = value, key
    end
  end
  for _, key in ipairs(yaml.key_order[merged] or {}) do
    if merged and not lines[key] then
      map[key], lines[key], order[#order + 1] = merged[key], parser.lines[merged][key], key
    end
  end
  parser.lines[map], yaml.key_order[map] = lines, order
  return map
end

---@param parser xperf.YamlParser
---@return any value
---@return integer line
function parse_node(parser)
  local events, at = parser.events, parser.at
  local kind, line, text = events[at], events[at + 1], events[at + 2]
  parser.at, parser.nodes = at + 3, parser.nodes + 1
  if parser.nodes > MOST_NODES then
    fail("%s:%d: more than a million values, counting what aliases repeat", parser.file, line)
  end
  if kind == "plain" then return not NULL[text] and text or nil, line end
  if kind == "quoted" then return text, line end
  if kind == "list" then return parse_list(parser), line end
  if kind == "map" then return parse_map(parser), line end
  if kind == "tag" then fail("%s:%d: YAML tags are not supported; quote the text", parser.file, line) end
  if kind == "anchor" then
    local before = parser.nodes
    local value = parse_node(parser)
    parser.anchors[text] = { value = value, nodes = parser.nodes - before }
    return value, line
  end
  local anchor = parser.anchors[text]
    or fail("%s:%d: no anchor &%s above; quote text that starts with *", parser.file, line, text)
  parser.nodes = parser.nodes + anchor.nodes
  return anchor.value, line
end

---@param text string
---@param file string
---@return any value
---@return xperf.Place
function yaml.parse(text, file)
  local events, line, problem = host.yaml_events(text)
  if not events then
    local cure = text:find("\n *\t") and "; indent with spaces, not tabs" or source.likely_cure(text)
    fail("%s:%d: not valid YAML: %s%s", file, line, problem:match("^(.-)%s*$"), cure)
  end
  local parser = { file = file, events = events, at = 1, nodes = 0, anchors = {}, lines = {} }
  local root, first_line = nil, 1
  while events[parser.at] do
    local document, starts = parse_node(parser)
    if root and document then fail("%s:%d: a second YAML document; keep one per file", file, starts) end
    if document then root, first_line = document, starts end
  end
  return root, place.new(file, function(path)
    local node, found = root, first_line
    for _, key in ipairs(path) do
      if not parser.lines[node] then break end
      node, found = node[key], parser.lines[node][key] or found
    end
    return found
  end, true)
end

return yaml
