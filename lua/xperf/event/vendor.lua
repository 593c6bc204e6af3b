---Events that a vendor's tables name, beyond those in sysfs. Sysfs is asked first.
local vendor = {}

---@param _pmu xperf.Pmu
---@param _name string In any letter case.
---@return xperf.Alias?
function vendor.alias(_pmu, _name) -- luacheck: no unused args
  return nil
end

---@param _pmu xperf.Pmu
---@return xperf.Alias[]
function vendor.aliases(_pmu) -- luacheck: no unused args
  return {}
end

return vendor
