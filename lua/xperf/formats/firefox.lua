---The Firefox Profiler's processed format, with symbols. The profiler upgrades this version as it loads it.
local json = require("xperf.core.json")
local text = require("xperf.core.text")

local GECKO_VERSION, PROCESSED_VERSION = 24, 49
local CATEGORIES = {
  label = { "Other", "grey" }, user = { "User", "yellow" }, kernel = { "Kernel", "orange" }, jit = { "JIT", "green" },
  inlined = { "Inlined", "blue" },
}
local NO_MARKERS = '"markers":{"length":0,"category":[],"data":[],"endTime":[],"name":[],"phase":[],"startTime":[]},'
  .. '"nativeSymbols":{"length":0,"address":[],"functionSize":[],"libIndex":[],"name":[]},"pausedRanges":[],'

---@param flame xperf.Flame
---@return number milliseconds Between one thread's samples, on average.
local function interval_of(flame)
  local weight, samples = 0, 0
  for _, track in ipairs(flame.tracks) do weight, samples = weight + track.weight, samples + track.samples end
  return flame.measures[1].unit == "nanoseconds" and weight > 0 and weight / samples / 1e6 or 1
end

---@param flame xperf.Flame
---@param origin xperf.Origin
---@return table
local function meta_of(flame, origin)
  local categories = {}
  for i, kind in ipairs(require("xperf.core.export").kinds) do
    categories[i] = { name = CATEGORIES[kind][1], color = CATEGORIES[kind][2], subcategories = { "Other" } }
  end
  return {
    version = GECKO_VERSION, preprocessedProfileVersion = PROCESSED_VERSION, categories = categories,
    product = ("%s (%s)"):format(origin.title, flame.measures[1].name), importedFrom = "xperf",
    interval = interval_of(flame), startTime = origin.start / 1e6, processType = 0, stackwalk = 1, markerSchema = {},
    symbolicated = true, usesOnlyOneStackType = true, sourceCodeIsNotOnSearchfox = true,
    sampleUnits = flame.measures[1].unit == "nanoseconds" and { time = "ms", eventDelay = "ms", threadCPUDelta = "ns" }
      or nil,
  }
end

---Ids have to differ between recordings too.
---@param track xperf.FlameTrack
---@param id integer
---@return string
local function unique(track, id)
  return track.recording > 1 and ("%d.%d"):format(id, track.recording) or tostring(id)
end

---@type xperf.Format
return {
  flame_style = { threads = true, times = "exact" },
  write = function(document, output)
    local flame, process_names = document.flames[1], {}
    for _, track in ipairs(flame.tracks) do
      local thread, pid = track.thread --[[@as xperf.Thread]], unique(track, track.thread.pid)
      if thread.pid == thread.tid or not process_names[pid] then process_names[pid] = thread.comm end
    end
    output:write(('{"meta":%s,"libs":[],"threads":['):format(json.encode(meta_of(flame, document.origin))))
    for i, track in ipairs(flame.tracks) do
      local thread, pid = track.thread --[[@as xperf.Thread]], unique(track, track.thread.pid)
      output:write(('%s\n{"name":%s,"processName":%s,"pid":"%s","tid":"%s","isMainThread":%s,'):format(
        i > 1 and "," or "", text.json(text.inert(thread.comm)), text.json(text.inert(process_names[pid])), pid,
        unique(track, thread.tid), tostring(thread.pid == thread.tid)))
      output:write('"processType":"default","processStartupTime":0,"processShutdownTime":null,"registerTime":0,'
        .. '"unregisterTime":null,' .. NO_MARKERS)
      flame.stacks:put_firefox_track(i, flame.measures[1].unit == "nanoseconds", output)
      output:write("}")
    end
    output:write("]}\n")
  end,
}
