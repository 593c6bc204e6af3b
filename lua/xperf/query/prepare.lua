---Makes a query from paths and from sections as they were written.
local fail = require("xperf.fail")
local graphs = require("xperf.query.graphs")
local input = require("xperf.samples.input")
local keys = require("xperf.query.key")
local maps = require("xperf.maps")
local recording = require("xperf.query.recording")
local section = require("xperf.query.section")
local shape = require("xperf.stacks.shape")

local prepare = {}

-- With more recordings than this, each is closed until its turn to be read. Fewer are summed a little faster if they
-- stay open.
local MOST_OPEN = 4

---Opens some recordings that are to be summed.
---@param sources any[] Paths, or what else `input.open` takes. None means the default recording.
---@param options table<string, any> With `stay_open`, none is ever closed.
---@return xperf.Side
function prepare.side(sources, options)
  local side = {}
  if sources[2] and not options.shared_symbols then input.expect_several(options) end
  for number = 1, math.max(#sources, 1) do
    local opened = recording.open(sources[number], options)
    if #sources > MOST_OPEN and not options.stay_open and not opened.is_stream then opened:close() end
    side[number], opened.number = opened, number
  end
  side.name = side[2] and ("%s and %d more"):format(side[1].name, #side - 1) or side[1].name
  return side
end

---@param sides xperf.Side[]
---@return xperf.KeyFinder # It knows the fields of their tracepoints.
function prepare.key_finder(sides)
  local fields = {}
  for _, side in ipairs(sides) do
    for _, own in ipairs(side) do maps.merge(fields, own.fields) end
  end
  return keys.finder(fields)
end

---@param spec xperf.SectionSpec
---@param options table<string, any>
---@param opened table<string, xperf.Side> The baselines of earlier sections.
---@return xperf.Side?
local function baseline_of(spec, options, opened)
  local paths = spec.baseline and options.baseline or spec.baseline
  if paths == true then
    spec.places.baseline:fail("this section compares; name the earlier recording with --baseline")
  end
  if not paths then return nil end
  local name = table.concat(paths --[[@as string[] ]], "\0")
  opened[name] = opened[name] or prepare.side(paths --[[@as string[] ]], options)
  return opened[name]
end

---@param bound xperf.Section
local function check_comparison(bound)
  local goes_by_block = false
  for _, key in ipairs(bound.keys) do goes_by_block = goes_by_block or key.source.rows == "blocks" end
  if bound.method.shows == "average" and not goes_by_block then
    fail("-c cycles compares blocks; leave out --sort and --layout, or group by the key 'block'")
  end
  for _, side in ipairs(bound.options.children and bound.sides or {}) do
    if not section.has_stacks({ side }) then fail("%s has no call chains for --children; record with -g", side.name) end
  end
  if bound.options.cycles_hist then
    bound.spread = require("xperf.query.measures").statistic_of({ fact = "period" }, "Spread", "stddev")
  end
end

---@param specs xperf.SectionSpec[]
---@param sides xperf.Side[] With several, every section compares them.
---@param options table<string, any> The flags of `report`, and `graphs` if the output can show call graphs.
---@param find_key xperf.KeyFinder
---@return xperf.Section[]
function prepare.sections(specs, sides, options, find_key)
  local style = graphs.parse_style(options.call_graph)
  style.order = options.inverted and "caller" or style.order
  if options.like_perf then style.key = keys.in_perf(style.key) end
  local can_have_graphs = options.graphs and style.type ~= "none" and section.has_stacks(sides)
  local sections, baselines, common_shape = {}, {}, nil
  for i, spec in ipairs(specs) do
    local baseline = not sides[2] and baseline_of(spec, options, baselines)
    local bound = section.bind(spec,
      { options = options, find_key = find_key, sides = baseline and { baseline, sides[1] } or sides })
    if not spec.stacks then common_shape = common_shape or shape.of(options) end
    bound.shape = spec.stacks and shape.of(options, spec.stacks) or not spec.stacks and common_shape or nil
    if bound.shape and bound.rows ~= "samples" then
      fail("the stack flags reshape samples, and this report counts %s; add --no-branch-stack", bound.rows)
    end
    if bound.method then
      check_comparison(bound)
    elseif can_have_graphs and bound.rows == "samples" and (spec.graph or options.call_graph or options.inverted) then
      bound.graph = style
    end
    sections[i] = bound
  end
  if options.param or options.params then require("xperf.query.metrics").check_params(sections, options) end
  return sections
end

return prepare
