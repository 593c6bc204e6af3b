---Takes the tables that a script prints, so that they obey --format.
local outlet = require("xperf.table.outlet")
local present = require("xperf.table.present")
local sink = require("xperf.core.sink")

-- People read these as they come. The others have to be one document.
local AT_ONCE = { text = true, markdown = true }

---@param options table<string, any> The command's.
---@return fun(notes: xperf.Note[]) finish Prints what is left, with the notes.
return function(options)
  local held, printed = {}, false
  local function write(document, gap)
    sink.flush_prints()
    local output = sink.descriptor(1)
    output:write(gap)
    present.document(document, options, output)
  end
  outlet.redirect(function(tbl)
    if not AT_ONCE[options.format] then return table.insert(held, tbl) end
    write({ tables = { tbl }, quality = {} }, printed and options.format == "text" and "\n" or "")
    printed = true
  end)
  return function(notes)
    outlet.redirect()
    write({ tables = held, quality = notes }, "")
  end
end
