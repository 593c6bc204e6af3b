-- On a terminal long names are shortened to fit; elsewhere nothing is cut.
local xperf = require("xperf")

return xperf.format {
  about = "Aligned tables, for people",
  for_people = true,
  pages = true,
  shows_details = true,
  write = function(document, out)
    out:write(document.preamble or "")
    if document.page then return out:write(document.page) end
    local has_headings = not document.rows_only
    if document.title and has_headings then out:write("# ", xperf.shown(document.title), "\n\n") end
    for i, t in ipairs(document.tables) do
      if i > 1 then out:write("\n") end
      if t.title and has_headings then out:write("# ", xperf.shown(t.title), "\n") end
      out:aligned(t, { headings = has_headings })
    end
  end,
}
