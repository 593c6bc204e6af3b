---Where the tables that users' code prints go: standard output as text, unless a command says otherwise.
local present = require("xperf.formats.present")
local sink = require("xperf.core.sink")

local outlet = {}

---@type fun(tbl: xperf.Table, title: string?)?
local taker

---The options of the command module that is running, which `xperf.write` follows.
---@type table<string, any>
outlet.defaults = {}

---@param take? fun(tbl: xperf.Table, title: string?) It also gets the document's title. Nothing restores the default.
function outlet.redirect(take)
  taker = take
end

---@return boolean # Whether a script's command takes the tables, to make one document of them.
function outlet.is_taken()
  return taker ~= nil
end

---@param tbl xperf.Table
---@param title? string
function outlet.put(tbl, title)
  if taker then return taker(tbl, title) end
  local flags = { format = outlet.defaults.format, output = outlet.defaults.output }
  local shared = outlet.defaults.open_output and outlet.defaults.open_output(flags)
  if shared then return present.write({ tables = { tbl }, title = title }, shared, flags) end
  present.document({ tables = { tbl }, title = title }, flags, sink.descriptor(1))
end

return outlet
