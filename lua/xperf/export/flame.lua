---Stacks with all that a viewer is told about them. Every format for stacks writes one of these.
local export = require("xperf.core.export")
local names = require("xperf.samples.names")
local text = require("xperf.core.text")

local flame = {}

---What stacks are weighed by. Two are never added together.
---@class xperf.FlameMeasure
---@field name string
---@field unit "nanoseconds"|"bytes"|"count"
---@field against? integer The measure that it is compared with.
---@field is_baseline? boolean

---@class xperf.FlameTrack
---@field measure integer
---@field labels string[] By the flame's `label_names`.
---@field thread? xperf.Thread
---@field recording? integer
---@field weight? number
---@field samples? number

---How a format wants its stacks.
---@class xperf.FlameStyle
---@field labels? boolean The keys of `-s` label tracks, instead of becoming root frames.
---@field default_key? string Where there is no `-s`.
---@field compares? boolean Frames have to pair between recordings, so they have no keys or origins.
---@field threads? boolean Each thread has its own track.
---@field times? "exact"|"sliced"
---@field all_events? boolean
---@field has_tables? boolean The report's tables are written too.
---@field lines? boolean Each source line is a frame.
---@field spell? fun(name: string): string Frames then have these names, and nothing else.

---@class xperf.Flame
---@field title? string
---@field stacks xperf.Export
---@field measures xperf.FlameMeasure[]
---@field tracks xperf.FlameTrack[]
---@field label_names string[]
---@field aliases table<string, string> Other names for objects.
---@field time_step? number Nanoseconds, if the stacks have times.
---@field style xperf.FlameStyle
local Flame = {}
Flame.__index = Flame

---@param style xperf.FlameStyle
---@return xperf.Flame
function flame.new(style)
  return setmetatable(
    { stacks = export.new(), measures = {}, tracks = {}, label_names = {}, aliases = {}, style = style }, Flame)
end

---@param name string
---@return integer frame One that stands for no code.
function Flame:label_frame(name)
  name = name == "" and "[unnamed]" or text.inert(name)
  return self.stacks:frame("label", self.style.spell and self.style.spell(name) or name)
end

---@return integer frame What is put outermost in a stack that lacks its outermost frames.
function Flame:cut_frame()
  return self:label_frame(names.CUT)
end

---@param symbol xperf.Symbol
---@return string
function Flame:name_of(symbol)
  if not names.is_vague(symbol) then return symbol.name end
  return names.of_unnamed(self.aliases[symbol.dso.name] or symbol.dso.name)
end

---@param symbol xperf.Symbol
---@param name string
---@param file? string
---@param line? integer
---@return integer frame
function Flame:code_frame(symbol, name, file, line)
  if self.style.spell then return self:label_frame(name) end
  local dso = symbol.dso
  local kind = symbol.inlined and "inlined" or dso.in_kernel and "kernel" or dso.kind == "jit" and "jit" or "user"
  -- Generated code is named after its process, but is the same code in another.
  local object = dso.kind == "jit" and "[JIT]" or self.style.lines and dso.path or self.aliases[dso.name] or dso.name
  return self.stacks:frame(kind, text.inert(name), text.inert(object), file and text.inert(file), line)
end

---@param labels string[] Outermost first.
---@return integer node What stacks with these root frames start below.
function Flame:root(labels)
  local node = 0
  for _, label in ipairs(labels) do node = self.stacks:call(node, self:label_frame(self.aliases[label] or label)) end
  return node
end

---@return xperf.Flame self
function Flame:finish()
  self.stacks:finish(#self.tracks)
  return self
end

return flame
