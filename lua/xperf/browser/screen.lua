---A stack of scrolling views between a title and a status line, and the loop that feeds them keys.
local text = require("xperf.core.text")

local IDLE_NS, MOST_NOTES = 25e7, 2

---A piece of a line: inert text, and its style.
---@alias xperf.Span {[1]: string, [2]: xperf.Style?}

---@class xperf.KeyBinding
---@field keys string Between spaces.
---@field about string
---@field act fun(view: any, key: string)

---@class xperf.View
---@field title string
---@field hints string
---@field lines any[]
---@field cursor integer
---@field first? integer The line at the top.
---@field bindings xperf.KeyBinding[]
---@field notes? xperf.Note[] In place of the subject's.
---@field draw fun(self: any, first: integer, last: integer, width: integer): xperf.Span[][] The heading is at 0.
---@field refresh? fun(self: any) Takes up the subject's new tables.

---@class xperf.Prompt
---@field label string
---@field typed string
---@field changed? fun(typed: string)
---@field done? fun(typed: string)

---@class xperf.Screen
---@field subject xperf.Subject
---@field views xperf.View[]
---@field message? string Shown until the next key.
---@field frozen? boolean A live source's tables stay as they are.
---@field package terminal xperf.Terminal
---@field package prompt? xperf.Prompt
---@field package page integer
local Screen = {}
Screen.__index = Screen

local screen = {}

---@param terminal xperf.Terminal
---@param subject xperf.Subject
---@return xperf.Screen
function screen.new(terminal, subject)
  return setmetatable({ terminal = terminal, subject = subject, views = {}, page = 1 }, Screen)
end

---@param view? xperf.View
function Screen:push(view)
  self.views[#self.views + 1] = view
end

function Screen:pop()
  self.views[#self.views] = nil
end

---@param prompt xperf.Prompt
function Screen:ask(prompt)
  self.prompt = prompt
end

---@private
---@param line integer
---@param spans xperf.Span[]
---@param width integer
---@param whole? xperf.Style For all of the line.
function Screen:put(line, spans, width, whole)
  local column = 0
  if whole then self.terminal:put(line, 0, (" "):rep(width), whole) end
  for _, span in ipairs(spans) do
    local piece, used = text.fit(span[1], width - column)
    self.terminal:put(line, column, piece, whole or span[2])
    column = column + used
  end
end

---@private
---@param view xperf.View
---@param width integer
---@return string
function Screen:status(view, width)
  if self.prompt then return self.prompt.label .. text.inert(self.prompt.typed) .. "_" end
  if self.message then return text.inert(self.message) end
  local monitor = self.subject.monitor
  local state = monitor and (monitor.ended and "ended  " or self.frozen and "frozen  " or "live  ") or ""
  local position = ("  %s%d/%d"):format(state, math.min(view.cursor, #view.lines), #view.lines)
  local hints, used = text.fit(view.hints, width - #position)
  return hints .. (" "):rep(width - #position - used) .. position
end

function Screen:draw()
  local view = self.views[#self.views]
  local width, height = self.terminal:erase()
  local notes = view.notes or self.subject.notes
  local note_count = math.max(math.min(#notes, MOST_NOTES, height - 8), 0)
  self.page = math.max(height - 3 - note_count, 1)
  view.cursor = math.max(math.min(view.cursor, #view.lines), 1)
  local first = view.first or view.cursor - math.floor(self.page / 2)
  first = math.max(math.min(first, view.cursor, #view.lines - self.page + 1), view.cursor - self.page + 1, 1)
  view.first = first
  local last = math.min(first + self.page - 1, #view.lines)
  local drawn = view:draw(first, last, width)
  self:put(0, { { text.inert(view.title) } }, width, "bar")
  self:put(1, drawn[0] or {}, width, "title")
  for i = first, last do self:put(2 + i - first, drawn[i - first + 1], width, i == view.cursor and "bar" or nil) end
  for i = 1, note_count do
    local label = #notes > note_count and ("note %d/%d: "):format(i, #notes) or "note: "
    self:put(height - 2 - note_count + i, { { label .. text.inert(notes[i].message), "note" } }, width)
  end
  self:put(height - 1, { { self:status(view, width) } }, width, "bar")
  self.terminal:show()
end

---Shows that something slow has begun.
---@param message string
function Screen:busy(message)
  self.message = message
  self:draw()
  self.message = nil
end

---@private
---@param key string
function Screen:edit(key)
  local prompt = self.prompt --[[@as xperf.Prompt]]
  if key == "enter" or key == "escape" then self.prompt = nil end
  if key == "enter" then return prompt.done and prompt.done(prompt.typed) end
  if key == "escape" then
    prompt.typed = ""
  elseif key == "backspace" then
    prompt.typed = prompt.typed:gsub("[^\128-\191]?[\128-\191]*$", "", 1) -- a whole UTF-8 character
  elseif #key == 1 then
    prompt.typed = prompt.typed .. key
  end
  if prompt.changed then prompt.changed(prompt.typed) end
end

---@private
---@param key string
function Screen:press(key)
  if self.prompt then return self:edit(key) end
  local view, menus = self.views[#self.views], require("xperf.browser.menus")
  for _, binding in ipairs(view.bindings) do
    if (" " .. binding.keys .. " "):find(" " .. key .. " ", 1, true) then return binding.act(view, key) end
  end
  local step = ({
    up = -1, k = -1, down = 1, j = 1, pageup = -self.page, pagedown = self.page, [" "] = self.page,
    home = -#view.lines, g = -#view.lines, ["end"] = #view.lines, G = #view.lines,
  })[key]
  if step then
    view.cursor = math.max(math.min(view.cursor + step, #view.lines), 1)
    view.first = view.first and math.abs(step) > 1 and view.first + step or view.first
  elseif key == "?" or key == "h" or key == "f1" then
    self:push(menus.help(view))
  elseif key == "!" then
    self:push(menus.notes(view.notes or self.subject.notes))
  elseif key == "f" and self.subject.monitor then
    self.frozen = not self.frozen
  elseif key == "q" or (key == "escape" or key == "left") and self.views[2] then
    self:pop()
  end
end

---Has every view take up the subject's tables.
function Screen:refresh()
  for _, view in ipairs(self.views) do
    if view.refresh then view:refresh() end
  end
end

---@private
---@return boolean changed
function Screen:follow()
  local subject = self.subject
  local monitor = subject.monitor --[[@as xperf.Monitor]]
  if not monitor:step(subject.query) then return false end
  if self.frozen and not monitor.ended then return false end
  monitor:refresh(function()
    subject:build()
    self:refresh()
  end)
  return true
end

---@return integer status
function Screen:run()
  local stale, terminal, monitor = true, self.terminal, self.subject.monitor
  while self.views[1] and not terminal:interrupted() do
    local is_live = monitor and not monitor.ended
    -- Keys that are already waiting are all taken before anything is drawn.
    local key = terminal:key((stale or is_live) and 0 or IDLE_NS)
    if key then
      self.message, stale = key == "" and self.message or nil, true
      self:press(key)
    elseif stale then
      stale = false
      self:draw()
    elseif is_live then
      stale = self:follow()
    end
  end
  local signal = terminal:interrupted()
  return signal and 128 + signal or 0
end

return screen
