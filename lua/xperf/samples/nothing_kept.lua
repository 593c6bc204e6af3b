---The note for when a recording has samples, and the filters refuse them all.
local lists = require("xperf.lists")

---Each filter, and the key whose rows are what it can choose from.
local FILTERS = {
  { "time" }, { "cpu", "cpu" }, { "comms", "comm" }, { "pid", "tgid" }, { "tid", "tid" }, { "dsos", "dso" },
  { "symbols", "sym" }, { "symbol_filter", "sym" }, { "hide_unresolved", "sym" },
  { "focus", "sym" }, { "ignore", "sym" },
}

---@param session xperf.Session|xperf.QueryRecording One that has been read.
---@param options table<string, any> The command's.
---@return xperf.Note? # Nothing if there are no samples, or no filters.
return function(session, options)
  local totals, flags, keys, cures = session:totals(), {}, {}, {}
  for _, filter in ipairs(FILTERS) do
    local value, flag = options[filter[1]], "--" .. filter[1]:gsub("_", "-")
    if value then
      value = type(value) == "table" and table.concat(value, ",") or value
      flags[#flags + 1], keys[#keys + 1] = value == true and flag or flag .. " " .. value, filter[2]
    end
  end
  for _, condition in ipairs(options.where or {}) do
    flags[#flags + 1], keys[#keys + 1] = "--where " .. condition, condition:match("^(.+)=")
  end
  if not flags[1] or totals.samples == 0 then return nil end
  if options.time then
    cures[1] = totals.last_time == 0 and "it has no times, so record with -T"
      or ("its samples run from %.6f to %.6f"):format(
        math.floor(totals.first_time / 1e3) / 1e6, math.ceil(totals.last_time / 1e3) / 1e6)
  end
  if keys[1] then
    cures[#cures + 1] = ("'xperf report -s %s' shows what there is"):format(table.concat(lists.unique(keys), ","))
  end
  return { kind = "empty", message = ("%s has no sample that passes %s; %s"):format(
    session.name, table.concat(flags, " and "), table.concat(cures, ", and ")) }
end
