-- Schema 1, which docs/output.md describes. In a series each document takes one line, which makes JSON Lines.
local xperf = require("xperf")

local function member(name, is_optional)
  return { name = name, before = xperf.json(name) .. ": ", optional = is_optional }
end

local function write_table(t, out, newline)
  local members = {}
  for i, column in ipairs(t.columns) do members[i] = member(column.name, column.nested) end
  members[#members + 1] = member("reason", true)
  local pattern = { columns = members, escape = "json", separator = ", ", finish = "}", between = "," }

  out:write('{"name": ', xperf.json(t.name), ', "rows": [')
  pattern.start = newline .. "{"
  out:rows(t, pattern)
  out:write("]")
  pattern.start = ', "totals": {'
  out:totals(t, pattern)
  out:write("}")
end

return xperf.format {
  about = "JSON, for programs",
  sample_rows = "json",
  holds_notes = true,
  shows_nested = true,
  write = function(document, out)
    local newline = document.streaming and "" or "\n "
    out:write('{"schema": 1, ')
    if document.title then out:write('"title": ', xperf.json(document.title), ", ") end
    out:write('"tables": [')
    for i, t in ipairs(document.tables) do
      out:write(i > 1 and "," or "", newline)
      write_table(t, out, newline .. " ")
    end
    out:write("],", newline, '"quality": ', xperf.json(document.notes), "}\n")
  end,
}
