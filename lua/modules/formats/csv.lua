-- CSV by RFC 4180. Several tables become one, with a leading `table` column and every table's columns. A heading
-- line would stop programs from reading it, so the document's title is a last column.
local xperf = require("xperf")

local function field(text)
  return xperf.escape(text, "csv")
end

-- In a series of documents the columns must not depend on the rows, so there is always one for reasons.
local function column_names(document)
  local names, is_listed, has_reasons = {}, {}, document.streaming
  for _, t in ipairs(document.tables) do
    for _, column in ipairs(t.columns) do
      if not column.nested and not is_listed[column.name] then names[#names + 1] = column.name end
      is_listed[column.name] = true
    end
    has_reasons = has_reasons or t:has("reason")
  end
  if has_reasons then names[#names + 1] = "reason" end
  return names, is_listed
end

-- A field with no name stays empty.
local function fields_of(t, names)
  local own, fields = { reason = t:has("reason") }, {}
  for _, column in ipairs(t.columns) do own[column.name] = true end
  for i, name in ipairs(names) do fields[i] = own[name] and name or {} end
  return fields
end

return xperf.format {
  about = "Comma-separated values, for spreadsheets",
  sample_rows = "csv",
  write = function(document, out)
    local names, is_taken = column_names(document)
    local several, title = #document.tables > 1, document.title
    if names[1] and not document.continued then
      out:write(several and "table," or "")
      for i, name in ipairs(names) do out:write(i > 1 and "," or "", field(name)) end
      if title then out:write(is_taken.title and ",document_title" or ",title") end
      out:write("\n")
    end
    for _, t in ipairs(document.tables) do
      out:rows(t, {
        columns = fields_of(t, names), escape = "csv", separator = ",",
        start = several and field(t.name) .. "," or "",
        finish = title and "," .. field(title) .. "\n" or "\n",
      })
    end
  end,
}
