-- GitHub-flavoured Markdown.
local xperf = require("xperf")

local ROW = { shown = true, escape = "markdown", start = "| ", separator = " | ", finish = " |\n" }

local function escaped(text)
  return xperf.escape(text, "markdown")
end

local function write_table(t, out)
  local titles, rules = {}, {}
  for i, column in ipairs(t:shown_columns()) do
    titles[i] = escaped(column.title)
    rules[i] = column.numeric and "--:" or "---"
  end
  out:write("### ", escaped(t.title or t.name), "\n\n")
  out:write("| ", table.concat(titles, " | "), " |\n")
  out:write("| ", table.concat(rules, " | "), " |\n")
  out:rows(t, ROW)
  out:totals(t, ROW)
  out:write("\n")
end

return xperf.format {
  about = "Markdown, for reviews and wikis",
  for_people = true,
  holds_notes = true,
  write = function(document, out)
    if document.title then out:write("## ", escaped(document.title), "\n\n") end
    for _, t in ipairs(document.tables) do write_table(t, out) end
    for _, note in ipairs(document.notes) do out:write("> Note: ", escaped(note.message), "\n\n") end
  end,
}
