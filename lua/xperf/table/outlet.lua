---Where the tables that users' code prints go: standard output as text, unless a command takes them.
local outlet = {}

---@type fun(tbl: xperf.Table)?
local taker

---@param take? fun(tbl: xperf.Table) Nothing restores the default.
function outlet.redirect(take)
  taker = take
end

---@param tbl xperf.Table
function outlet.put(tbl)
  if taker then return taker(tbl) end
  require("xperf.table.present").document({ tables = { tbl }, quality = {} }, {},
    require("xperf.core.sink").descriptor(1))
end

return outlet
