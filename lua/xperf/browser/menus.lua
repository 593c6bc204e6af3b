---The small views: a choice, the keys, and the notes.
local text = require("xperf.core.text")

local menus = {}

local EVERYWHERE = {
  { keys = "up down j k", about = "Move by a line" },
  { keys = "pageup pagedown space", about = "Move by a page" },
  { keys = "home end g G", about = "Go to the first or the last line" },
  { keys = "!", about = "Read the notes on quality in full" },
  { keys = "f", about = "In top, freeze the picture or let it go on" },
  { keys = "? h", about = "Show these keys" },
  { keys = "q", about = "Go back; in the report, quit" },
}

---@param title string
---@param lines string[]
---@return xperf.View
local function plain(title, lines)
  return {
    title = title, hints = "q back", lines = lines, cursor = 1, bindings = {}, notes = {},
    draw = function(self, first, last)
      local drawn = {}
      for i = first, last do drawn[#drawn + 1] = { { " " .. text.inert(self.lines[i] or "") } } end
      return drawn
    end,
  }
end

---@param screen xperf.Screen
---@param title string
---@param lines string[]
---@param chosen fun(index: integer)
---@return xperf.View
function menus.choice(screen, title, lines, chosen)
  local view = plain(title, lines)
  view.hints = "enter choose  q back"
  view.bindings[1] = { keys = "enter right", about = "Choose", act = function()
    screen:pop()
    chosen(view.cursor)
  end }
  return view
end

---@param view xperf.View
---@return xperf.View
function menus.help(view)
  local lines = {}
  for _, bindings in ipairs({ view.bindings, EVERYWHERE }) do
    for _, binding in ipairs(bindings) do lines[#lines + 1] = ("%-22s %s"):format(binding.keys, binding.about) end
  end
  return plain("Keys", lines)
end

---@param notes xperf.Note[]
---@return xperf.View
function menus.notes(notes)
  local width = (require("xperf.core.system").terminal_size(1) or 80) - 3
  local lines = { not notes[1] and "There are none." or nil }
  for _, note in ipairs(notes) do
    local rest, margin = text.inert(note.message), "- "
    while rest ~= "" do
      local line = text.fit(rest, math.max(width, 8))
      line = #line < #rest and line:match("^.+ ") or line
      lines[#lines + 1], rest, margin = margin .. line, rest:sub(#line + 1), "  "
    end
  end
  return plain("Notes on quality", lines)
end

return menus
