---The browser's main view: one table of the report.
local grid = require("xperf.browser.grid")
local lists = require("xperf.lists")
local menus = require("xperf.browser.menus")
local names = require("xperf.samples.names")
local outline = require("xperf.browser.outline")
local subjects = require("xperf.browser.subject")
local tables = require("xperf.table")
local text = require("xperf.core.text")

local ZOOMS = { d = { "dso", "object" }, c = { "comm", "command" }, t = { "thread", "thread" } }
local EMPTY = tables.new({ name = "", title = "No samples", columns = {}, rows = {} })

---@class xperf.ReportView: xperf.View
---@field package screen xperf.Screen
---@field package subject xperf.Subject
---@field package tbl xperf.Table
---@field package table_name? string The one that was chosen.
---@field package index integer
---@field package outline xperf.Outline
---@field package grid xperf.Grid
---@field package rows integer[] The positions that the search leaves.
---@field package needle string
local View = { hints = "? help  enter open  a annotate  / search  d c t zoom  q quit" }
View.__index = View

---@package
---@return integer? position Of the row.
---@return xperf.BranchLine? branch
function View:selected()
  local branch = outline.branch(self.lines[self.cursor])
  return branch and branch.position or self.lines[self.cursor] --[[@as integer?]], branch
end

---@package
---@return integer? position Unless it is the totals, a row of a comparison, or a line of a layout's own page.
function View:selected_sums()
  local position = self.tbl.sums and self:selected()
  return position and position <= self.tbl.count and position or nil
end

---@package
---@param row? integer One to put the cursor on.
function View:relist(row)
  self.lines = self.outline:lines(self.rows)
  if row then
    for i, line in ipairs(self.lines) do
      if line == row then self.cursor = i break end
    end
  end
  local subject, tbl, parts = self.subject, self.tbl, {}
  parts[1] = subject.tables[2] and ("[%d/%d]"):format(self.index, #subject.tables) or nil
  for _, zoom in ipairs(subject.zooms) do parts[#parts + 1] = ("[%s]"):format(zoom.label) end
  parts[#parts + 1] = self.needle ~= "" and ("[/%s]"):format(self.needle) or nil
  parts[#parts + 1] = self.outline.style and (tbl.sums.section:callers_first() and "[callees]" or "[callers]") or nil
  parts[#parts + 1] = subject.query.layout.title and subject.query.layout.title .. ":"
  parts[#parts + 1] = tbl.title
  self.title = table.concat(parts, " ")
end

---@package
---@param needle string
---@param among? integer[]
function View:search(needle, among)
  self.needle, self.rows = needle, among or lists.range(self.outline.count)
  if needle ~= "" then self.rows = self.outline:matching(self.rows, needle) end
end

function View:refresh()
  local all, earlier, selected, below = self.subject.tables, self.outline, self:selected(), 0
  while outline.branch(self.lines[self.cursor - below]) do below = below + 1 end
  for index, tbl in ipairs(all) do
    if tbl.name == self.table_name and (all[self.index] or EMPTY).name ~= tbl.name then self.index = index end
  end
  self.index = math.max(math.min(self.index, #all), 1)
  self.tbl = all[self.index] or EMPTY
  self.outline, self.grid = outline.new(self.tbl), grid.new(self.tbl)
  -- At the top of a live table, the cursor stays with whatever is hottest.
  if self.cursor == 1 and self.subject.monitor then selected = nil end
  selected = earlier and self.outline:take_over(earlier, selected)
  self:search(self.needle)
  self:relist(selected)
  if selected then
    for _ = 1, below do
      if outline.branch(self.lines[self.cursor + 1]) then self.cursor = self.cursor + 1 end
    end
  end
end

---@param line xperf.BranchLine
---@param style xperf.GraphStyle
---@param width integer
---@return xperf.Span[]
local function branch_spans(line, style, width)
  local node = line.node
  local is_open = line.parent[node.name]
  local mark, amount = "  ", ""
  if line.forks and not is_open then
    mark = "+ "
  elseif line.forks and line.share then
    mark = "- "
  end
  if line.share and style.value == "percent" then
    amount = ("%.2f%% "):format(line.share)
  elseif line.share then
    amount = ("%.0f "):format(style.value == "period" and node.period or node.samples)
  end
  local margin = (" "):rep(math.min(2 + 2 * line.depth, math.floor(width / 2))) .. mark
  local name = names.shorten(text.inert(node.name), math.max(width - #margin - #amount, 12))
  return { { margin }, { amount, grid.style_of(line.share) }, { name } }
end

---@param first integer
---@param last integer
---@param width integer
---@return xperf.Span[][]
function View:draw(first, last, width)
  local rows, margin = {}, self.outline.style and "  " or ""
  for i = first, last do
    if not outline.branch(self.lines[i]) then rows[#rows + 1] = self.lines[i] end
  end
  local aligned, taken = self.grid:draw(rows, width - #margin), 0
  local drawn = { [0] = { { margin }, unpack(aligned[0]) } }
  for i = first, last do
    local line, branch = self.lines[i] --[[@as integer]], outline.branch(self.lines[i])
    if branch then
      drawn[#drawn + 1] = branch_spans(branch, self.outline.style --[[@as xperf.GraphStyle]], width)
    else
      taken = taken + 1
      local mark = self.outline:graph_period(line) == 0 and margin or self.outline.open[line] and "- " or "+ "
      drawn[#drawn + 1] = { { mark }, unpack(aligned[taken]) }
    end
  end
  return drawn
end

---@package
---@param folds? xperf.Folds What is to be open under the selected line; nothing closes it.
function View:fold(folds)
  local row, branch = self:selected()
  if branch then
    branch.parent[branch.node.name] = folds or false
  elseif row and self.outline:graph_period(row) > 0 then
    self.outline.open[row] = folds
  end
  self:relist()
end

---@package
---@return boolean
function View:is_open()
  local row, branch = self:selected()
  if branch then return branch.forks and branch.parent[branch.node.name] and true or false end
  return self.outline.open[row or false] ~= nil
end

---@package
function View:annotate()
  local row, _, branch = self:selected_sums(), self:selected()
  local tbl, conditions, code, shown = self.tbl, {}, nil, nil
  for _, condition in ipairs(row and subjects.conditions_of(tbl, row) or {}) do
    local key, value = condition.key, condition.value
    local own_code = key.type.code and key.type.code(value)
    if own_code and not code then code, shown = own_code, getmetatable(value) == "sym" and condition.label or nil end
    -- Unlike objects, names and numbers stay valid while a live source goes on.
    if not own_code and not key.source.of_callers then
      local label = tostring(value)
      table.insert(conditions, { key = key, accepts = function(other) return tostring(other) == label end })
    end
  end
  if branch and branch.node.frame then code, shown = tbl.sums:stacks():frame_value(branch.node.frame), nil end
  local sym = getmetatable(code) == "frame" and code.sym or getmetatable(code) == "sym" and code or nil
  if not sym or tbl.sums.section.rows ~= "samples" then
    self.screen.message = "Only a function's samples can be annotated; group by sym with s"
  elseif not sym.start then
    self.screen.message = sym.inlined and sym.name .. " is inlined; annotate the function that holds it"
      or "This code has no symbol, so its extent is unknown"
  else
    require("xperf.browser.code_view").open(self.screen,
      { sym = sym, label = shown or sym.name, event = tbl.event.number, conditions = conditions, sums = tbl.sums })
  end
end

---@package
---@param position integer
function View:zoom_out(position)
  self.subject:zoom_out(position)
  self:refresh()
end

---@package
---@param letter string
function View:zoom(letter)
  local subject, kind, noun, row = self.subject, ZOOMS[letter][1], ZOOMS[letter][2], self:selected_sums()
  for position, zoom in ipairs(subject.zooms) do
    if zoom.key == subjects.keys[kind] then return self:zoom_out(position) end
  end
  local members = row and subject:members(self.tbl, row, subjects.keys[kind]) or {}
  local function into(index)
    local label = members[index].label
    self.screen:busy("Zooming...")
    subject:zoom_in({
      key = subjects.keys[kind], label = noun .. " " .. label,
      accepts = function(value) return tostring(value) == label end,
    })
    self:refresh()
  end
  if not members[1] then self.screen.message = ("There is no %s here to zoom into"):format(noun) return end
  if not members[2] then return into(1) end
  local lines, total = {}, 0
  for _, member in ipairs(members) do total = total + member.period end
  for i, member in ipairs(members) do lines[i] = ("%6.2f%%  %s"):format(100 * member.period / total, member.label) end
  self.screen:push(menus.choice(self.screen, ("Zoom into which %s?"):format(noun), lines, into))
end

---@package
function View:back()
  local row, branch = self:selected()
  if self:is_open() and not (branch and not branch.share) then return self:fold(nil) end
  if branch then return self:relist(row) end
  self:undo()
end

---@package
function View:undo()
  local row = self:selected()
  if self.needle ~= "" then
    self:search("")
    self:relist(row)
  elseif self.subject.zooms[1] then
    self:zoom_out(#self.subject.zooms)
  end
end

---@package
---@param changes table<string, any>
function View:switch(changes)
  self.screen:busy("Counting...")
  local ok, problem = pcall(self.subject.switch, self.subject, changes)
  if not ok then self.screen.message = tostring(problem) return end
  self.cursor, self.lines = 1, {}
  if changes.fields == false then self.needle = "" end -- other keys: the search was for the old ones
  self:refresh()
end

---@package
function View:choose_layout()
  local layouts = {}
  for i, file in ipairs(require("xperf.module.search").list("layouts")) do layouts[i] = file.name end
  self.screen:push(menus.choice(self.screen, "Switch to which layout?", layouts, function(index)
    self:switch({
      layout = layouts[index], sort = false, fields = false,
      total_cycles = false, mem_mode = false, branch_stack = false,
    })
  end))
end

---@package
function View:ask_keys()
  self.screen:ask({ label = "Group by (such as comm,dso,sym): ", typed = "", done = function(typed)
    local words = lists.words(typed, "[^,%s]+")
    if words[1] then self:switch({ sort = words, fields = false }) end
  end })
end

---@package
function View:ask_needle()
  self.screen:ask({ label = "/", typed = self.needle, changed = function(typed)
    if typed == self.needle then return end
    self:search(typed, typed:find(self.needle, 1, true) and self.rows or nil)
    self.cursor = 1
    self:relist()
  end })
end

View.bindings = {
  { keys = "enter right +", about = "Open or close a call graph; with none, annotate", act = function(self, key)
    if not self.outline.style then return self:annotate() end
    if key ~= "right" or not self:is_open() then self:fold(not self:is_open() and {} or nil) end
  end },
  { keys = "left", about = "Close it; or end the search or the last zoom", act = View.back },
  { keys = "e", about = "Open everything under this line", act = function(self) self:fold({ true }) end },
  { keys = "E C", about = "Open or close all call graphs", act = function(self, key)
    local row = self:selected()
    if key == "E" then self.outline:open_all() else self.outline.open = {} end
    self:relist(row)
  end },
  { keys = "r", about = "Show callers instead of callees, or the reverse", act = function(self)
    if not self.outline.style then self.screen.message = "There are no call graphs; record with -g" return end
    self.subject:turn_graphs(not self.tbl.sums.section:callers_first())
    self:refresh()
  end },
  { keys = "a", about = "Annotate this function", act = View.annotate },
  { keys = "d c t", about = "Zoom into this object, command or thread, or out", act = View.zoom },
  { keys = "/", about = "Keep the rows that hold some text", act = View.ask_needle },
  { keys = "escape", about = "End the search or the last zoom", act = View.undo },
  { keys = "tab backtab", about = "Go to the next or the previous event or section", act = function(self, key)
    local all = self.subject.tables
    if not all[2] then self.screen.message = "There is no other event or section" return end
    self.index, self.cursor, self.lines = (self.index - (key == "tab" and 0 or 2)) % #all + 1, 1, {}
    self.table_name = all[self.index].name
    self:refresh()
  end },
  { keys = "l", about = "Switch to another layout", act = View.choose_layout },
  { keys = "s", about = "Group by other keys", act = View.ask_keys },
  { keys = "x", about = "Bill functions for what they call, or stop", act = function(self)
    self:switch({ children = not (self.tbl.sums and self.tbl.sums.section.children) })
  end },
}

return {
  ---@param screen xperf.Screen
  ---@return xperf.View
  new = function(screen)
    local self = setmetatable(
      { screen = screen, subject = screen.subject, index = 1, cursor = 1, lines = {}, needle = "" }, View)
    self:refresh()
    return self
  end,
}
