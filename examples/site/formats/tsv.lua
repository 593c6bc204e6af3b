-- For `--format tsv` in any command: each table's column names, then its rows.
local xperf = require("xperf")

return xperf.format {
  about = "Tab-separated values",
  write = function(document, out)
    if document.title then out:write("# ", xperf.shown(document.title), "\n") end
    for i, t in ipairs(document.tables) do
      local names = {}
      for _, column in ipairs(t.columns) do
        if not column.nested then names[#names + 1] = xperf.escape(column.name, "separated", "\t") end
      end
      out:write(i > 1 and "\n" or "", table.concat(names, "\t"), "\n")
      out:rows(t, { separator = "\t", escape = "separated" })
    end
  end,
}
