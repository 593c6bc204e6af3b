---The browser's view of one function: its source and instructions, with their cost.
local annotate = require("xperf.annotate")
local grid = require("xperf.browser.grid")
local text = require("xperf.core.text")

---@class xperf.CodeView: xperf.View
---@field package screen xperf.Screen
---@field package section xperf.Section
---@field package conditions xperf.Condition[]
---@field package event string
---@field package options table<string, any>
---@field package annotator xperf.Annotator
---@field package listing? xperf.Listing
---@field package cost xperf.FunctionCost
---@field package grid xperf.Grid
---@field package needle? string
local View = { hints = "? help  tab next hottest  enter follow  s source  l lines  q back" }
View.__index = View

---@package
---@param offset? integer
function View:go_to(offset)
  if offset then
    for i, row in ipairs(self.lines) do
      if row.offset == offset then self.cursor = i end
    end
  end
end

---@package
function View:relist()
  local offset = (self.lines[self.cursor] or {}).offset or (self.lines[self.cursor + 1] or {}).offset
  local list, annotator, count = self.listing --[[@as xperf.Listing]], self.annotator, #self.lines
  local tbl = self.options.print_line and annotator:lines(self.cost, list)
    or annotator:instructions(self.cost, list, true)
  self.title, self.lines, self.notes, self.grid = tbl.title, tbl.rows, list.notes, grid.new(tbl)
  if #self.lines ~= count then self:go_to(offset) end
end

function View:refresh()
  local profile, found = self.screen.subject.report.profile, nil
  for _, cost in ipairs(annotate.functions(profile, self.section, self.conditions)) do
    found = found or cost.tally.name == self.event and cost or nil
  end
  annotate.locate({ found }, profile, self.section, self.conditions)
  local cost = found or self.cost
  if not found then cost.samples, cost.period, cost.at = 0, 0, {} end
  -- With no code, the listing is the sampled addresses, which change.
  if not self.listing or found and not self.listing.has_code then
    self.listing = self.annotator:listing(cost)
  end
  self.cost = cost
  self:relist()
end

---@param first integer
---@param last integer
---@param width integer
---@return xperf.Span[][]
function View:draw(first, last, width)
  local rows = table.move(self.lines, first, last, 1, {})
  local drawn = self.grid:draw(rows, width)
  for i, row in ipairs(rows) do
    for _, span in ipairs(drawn[i]) do span[2] = row.heading and "source" or grid.style_of(row.overhead) end
  end
  return drawn
end

---Moves among the sampled lines, in the order of their cost.
---@package
---@param step? integer Nothing goes to the hottest.
function View:visit(step)
  local hot, position = {}, 0
  for i, row in ipairs(self.lines) do
    hot[#hot + 1] = (row.period or 0) > 0 and { line = i, period = row.period } or nil
  end
  hot = require("xperf.table.order").rows(hot, { { name = "period", descending = true }, { name = "line" } })
  if step then
    for i, entry in ipairs(hot) do position = entry.line == self.cursor and i + step - 1 or position end
  end
  if hot[1] then self.cursor, self.first = hot[position % #hot + 1].line, nil end
end

---@package
---@param step integer
function View:find(step)
  if self.needle then
    for distance = 1, #self.lines do
      local i = (self.cursor - 1 + step * distance) % #self.lines + 1
      local row = self.lines[i]
      if text.holds(row.instruction or row.source or "", self.needle) then self.cursor = i return end
    end
  end
  self.screen.message = "Not found"
end

---@param option string
---@return fun(self: xperf.CodeView)
local function toggle(option)
  return function(self)
    self.options[option] = not self.options[option]
    self:relist()
  end
end

View.bindings = {
  { keys = "tab backtab", about = "Go to the next or the previous hottest line",
    act = function(self, key) self:visit(key == "tab" and 1 or -1) end },
  { keys = "H", about = "Go to the hottest line", act = function(self) self:visit() end },
  { keys = "enter right", about = "Follow a jump; from a source line, go to its code", act = function(self)
    local row = self.lines[self.cursor] or {}
    if self.options.print_line then toggle("print_line")(self) else self:go_to(row.target) end
  end },
  { keys = "l", about = "List the hottest source lines, or the instructions", act = toggle("print_line") },
  { keys = "s", about = "Show or hide the source", act = toggle("source") },
  { keys = "o", about = "Show or hide addresses", act = toggle("addresses") },
  { keys = "b", about = "Show or hide the instructions' bytes", act = toggle("asm_raw") },
  { keys = "t", about = "Show or hide the number of samples", act = toggle("show_nr_samples") },
  { keys = "/", about = "Find some text", act = function(self)
    self.screen:ask({ label = "/", typed = "", done = function(typed)
      self.needle = typed
      self:find(1)
    end })
  end },
  { keys = "n N", about = "Find it again, forwards or backwards",
    act = function(self, key) self:find(key == "n" and 1 or -1) end },
}

return {
  ---@param screen xperf.Screen
  ---@param sym xperf.Symbol One with a `start`.
  ---@param event string
  ---@param conditions xperf.Condition[] On whole samples.
  ---@param section? xperf.Section The first by default.
  ---@return xperf.View
  new = function(screen, sym, event, conditions, section)
    local subject, start, name, path = screen.subject, sym.start, sym.name, sym.dso.path
    local options = setmetatable({ source = true }, { __index = subject.options })
    -- A live source renews its symbols, so the function is known by where it lies.
    table.insert(conditions, { key = { from = "sym" }, accepts = function(other)
      return other.start == start and other.dso.path == path and other.name == name
    end })
    local self = setmetatable({
      screen = screen, section = section or subject.report.sections[1], conditions = conditions, event = event,
      options = options, annotator = annotate.new(subject.report.sessions[1], options), lines = {}, cursor = 1,
      cost = { sym = sym, tally = { name = event, period = 0, samples = 0 } },
    }, View)
    options.source = subject.options.source ~= false
    self:refresh()
    self:visit()
    return self
  end,
}
