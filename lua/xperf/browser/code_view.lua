---The browser's view of one function: its source and instructions, with their cost.
local costs = require("xperf.annotate.costs")
local grid = require("xperf.browser.grid")
local lists = require("xperf.lists")
local menus = require("xperf.browser.menus")
local tables = require("xperf.annotate.tables")
local text = require("xperf.core.text")
local types = require("xperf.samples.types")

---What is to be annotated.
---@class xperf.Focus
---@field sym xperf.Symbol One with a `start`.
---@field label string
---@field event integer Its number.
---@field sums xperf.Sums Those of the table that it is in.
---@field conditions xperf.Condition[] On whole samples.

---@class xperf.CodeView: xperf.View
---@field package screen xperf.Screen
---@field package count fun(): xperf.FunctionCost? Anew.
---@field package options table<string, any>
---@field package list fun(cost: xperf.FunctionCost): xperf.Listing
---@field package listing? xperf.Listing
---@field package cost xperf.FunctionCost
---@field package rows xperf.Table
---@field package grid xperf.Grid
---@field package needle? string
local View = { hints = "? help  tab next hottest  enter follow  s source  l lines  q back" }
View.__index = View

---@package
---@param name string Of a column.
---@param line integer
---@return any
function View:cell(name, line)
  if self.rows and line <= self.rows.count then return self.rows:vector(name):label(line) end
end

---@package
---@param offset? integer
function View:go_to(offset)
  for i = 1, offset and self.rows.count or 0 do
    if self:cell("offset", i) == offset then self.cursor = i end
  end
end

---@package
function View:relist()
  local count, list = self.rows and self.rows.count, self.listing --[[@as xperf.Listing]]
  local offset = self:cell("offset", self.cursor) or self:cell("offset", self.cursor + 1)
  local tbl = (self.options.print_line and tables.of_lines or tables.of_instructions)(self.options)(self.cost, list)
  self.title, self.rows, self.notes, self.grid = tbl.title, tbl, list.notes, grid.new(tbl)
  self.lines = lists.range(self.rows.count)
  if self.rows.count ~= count then self:go_to(offset) end
end

function View:refresh()
  local found = self.count()
  local cost = found or self.cost
  if not found then cost.samples, cost.period, cost.at = 0, 0, {} end
  -- With no code, the listing is the sampled addresses, which change.
  if not self.listing or found and not self.listing.has_code then self.listing = self.list(cost) end
  self.cost = cost
  self:relist()
end

---@param first integer
---@param last integer
---@param width integer
---@return xperf.Span[][]
function View:draw(first, last, width)
  local positions = table.move(self.lines, first, last, 1, {})
  local drawn = self.grid:draw(positions, width)
  for i, line in ipairs(positions) do
    local style = not self:cell("offset", line) and "source" or grid.style_of(self:cell("overhead", line))
    for _, span in ipairs(drawn[i]) do span[2] = style end
  end
  return drawn
end

---Moves among the sampled lines, in the order of their cost.
---@package
---@param step? integer Nothing goes to the hottest.
function View:visit(step)
  local hot, position = {}, 0
  for i = 1, self.rows.count do
    local period = self:cell("period", i) or 0
    if period > 0 then hot[#hot + 1] = { line = i, period = period } end
  end
  table.sort(hot, function(a, b) return a.period > b.period or a.period == b.period and a.line < b.line end)
  if step then
    for i, entry in ipairs(hot) do position = entry.line == self.cursor and i + step - 1 or position end
  end
  if hot[1] then self.cursor, self.first = hot[position % #hot + 1].line, nil end
end

---@package
---@param step integer
function View:find(step)
  if self.needle then
    local name = self.rows:has("instruction") and "instruction" or "source"
    for distance = 1, #self.lines do
      local i = (self.cursor - 1 + step * distance) % #self.lines + 1
      if text.holds(self:cell(name, i) or "", self.needle) then self.cursor = i return end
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
    if self.options.print_line then return toggle("print_line")(self) end
    self:go_to(self.listing:target_at(self:cell("offset", self.cursor)))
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

---A row sums the functions that are the same in several recordings, but only those of one build have the same code.
---@param subject xperf.Subject
---@param focus xperf.Focus
---@return fun(): xperf.FunctionCost[] # One for each build that has samples, the hottest first.
local function counter(subject, focus)
  local name, whereabouts, build_id = focus.sym.name, types.whereabouts(focus.sym), focus.sym.dso.build_id
  -- A live source renews its symbols, so the function is known by where it lies.
  local function lies_there(sym)
    return sym.name == name and types.whereabouts(sym) == whereabouts and sym.dso.build_id == build_id
  end
  return function()
    local counted = costs.new(subject.query, focus.sums.section, focus.conditions)
    return counted:builds(name, focus.event, subject.monitor and lies_there or counted:matcher(focus.sym))
  end
end

---@param subject xperf.Subject
---@param sym xperf.Symbol
---@return xperf.Session?
local function session_of(subject, sym)
  for _, recording in ipairs(subject.query.recordings) do
    if recording.session.handle == sym.dso.session then return recording.session end
  end
end

---@param screen xperf.Screen
---@param focus xperf.Focus
---@param count fun(): xperf.FunctionCost[]
---@param first? xperf.FunctionCost Of the build that is to be shown.
local function push(screen, focus, count, first)
  local subject, sym = screen.subject, focus.sym
  local options = setmetatable({ source = true }, { __index = subject.options })
  local self = setmetatable({
    screen = screen, options = options, list = require("xperf.annotate.listing").reader(options),
    cursor = 1,
    cost = {
      sym = sym, label = focus.label, session = session_of(subject, sym),
      event = focus.sums.numbering.events[focus.event].name, whole = focus.sums.totals[focus.event],
    },
    count = function()
      local cost = first
      if subject.monitor then cost = count()[1] end
      if cost then cost.label = focus.label end
      return cost
    end,
  }, View)
  options.source = subject.options.source ~= false -- the listing has it even so, for `s`
  self:refresh()
  self:visit()
  screen:push(self)
end

return {
  ---@param screen xperf.Screen
  ---@param focus xperf.Focus
  open = function(screen, focus)
    local count, lines = counter(screen.subject, focus), {}
    local builds = count()
    if not builds[2] then return push(screen, focus, count, builds[1]) end
    for i, cost in ipairs(builds) do
      lines[i] = ("%6.2f%%  %s in %s"):format(costs.share(cost), cost.sym.dso.path, cost.session.name)
    end
    screen:push(menus.choice(screen, ("Annotate which build of %s?"):format(focus.label), lines,
      function(index) push(screen, focus, count, builds[index]) end))
  end,
}
