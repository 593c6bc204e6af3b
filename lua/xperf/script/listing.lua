---`xperf script -l`: the scripts on the search path.
local loader = require("xperf.module.loader")

---@param options table<string, any>
return function(options)
  local rows, notes = {}, {}
  for _, file in ipairs(require("xperf.module.search").list("scripts")) do
    local ok, script = pcall(function()
      return require("xperf.script.module").compile(loader.read_found(file, "scripts"))
    end)
    if ok then
      rows[#rows + 1] = { script = file.name, about = script.about, path = file.path }
    else
      notes[#notes + 1] = { kind = "module", message = "skipped a script: " .. tostring(script) }
    end
  end
  table.sort(rows, function(a, b) return a.script < b.script end)
  local columns = { { name = "script" }, { name = "about" }, { name = "path", hidden = true } }
  require("xperf.table.present").document(
    { tables = { { name = "scripts", columns = columns, rows = rows } }, quality = notes }, options)
end
