---The escape codes that xperf itself writes to a terminal.
local ansi = { CLEAR_SCREEN = "\27[H\27[2J", WIPE_LINE = "\r\27[K" }

---@enum (key) xperf.Ink
local INKS = { bold = "\27[1m", red = "\27[31m", green = "\27[32m", yellow = "\27[33m" }

---@param text string
---@param ink? xperf.Ink|false None leaves the text as it is.
---@return string
function ansi.paint(text, ink)
  return ink and INKS[ink] .. text .. "\27[0m" or text
end

return ansi
