-- The Firefox Profiler's processed format, with symbols. The profiler upgrades this version as it loads it.
local xperf = require("xperf")

local GECKO_VERSION, PROCESSED_VERSION = 24, 49
-- For labels, then user, kernel, JIT and inlined frames.
local CATEGORIES = {
  { "Other", "grey" }, { "User", "yellow" }, { "Kernel", "orange" }, { "JIT", "green" }, { "Inlined", "blue" },
}
local NO_MARKERS = '"markers":{"length":0,"category":[],"data":[],"endTime":[],"name":[],"phase":[],"startTime":[]},'
  .. '"nativeSymbols":{"length":0,"address":[],"functionSize":[],"libIndex":[],"name":[]},"pausedRanges":[],'
-- The stacks of a script's table are of no thread.
local NO_THREAD = { pid = 0, tid = 0, comm = "all" }

---@param profile xperf.Profile
---@return number milliseconds Between one thread's samples, on average.
local function interval_of(profile)
  local weight, samples = 0, 0
  for _, track in ipairs(profile.tracks) do weight, samples = weight + track.weight, samples + track.samples end
  return profile.measures[1].unit == "nanoseconds" and weight > 0 and weight / samples / 1e6 or 1
end

---@param profile xperf.Profile
---@param title string
---@return table
local function meta_of(profile, title)
  local categories, measure = {}, profile.measures[1]
  for i, category in ipairs(CATEGORIES) do
    categories[i] = { name = category[1], color = category[2], subcategories = { "Other" } }
  end
  return {
    version = GECKO_VERSION, preprocessedProfileVersion = PROCESSED_VERSION, categories = categories,
    product = ("%s (%s)"):format(xperf.escape(title, "inert"), measure.name), importedFrom = "xperf",
    interval = interval_of(profile), startTime = profile.start / 1e6, processType = 0, stackwalk = 1, markerSchema = {},
    symbolicated = true, usesOnlyOneStackType = true, sourceCodeIsNotOnSearchfox = true,
    sampleUnits = measure.unit == "nanoseconds" and { time = "ms", eventDelay = "ms", threadCPUDelta = "ns" } or nil,
  }
end

---Ids have to differ between recordings too.
---@param track xperf.ProfileTrack
---@param id integer
---@return string
local function unique(track, id)
  return (track.recording or 1) > 1 and ("%d.%d"):format(id, track.recording) or tostring(id)
end

return xperf.format {
  about = "A profile for the Firefox Profiler",
  stacks = { threads = true, times = true },
  write = function(document, out)
    local profile, process_names = document.profiles[1], {}
    for _, track in ipairs(profile.tracks) do
      local thread = track.thread or NO_THREAD
      local pid = unique(track, thread.pid)
      if thread.pid == thread.tid or not process_names[pid] then process_names[pid] = thread.comm end
    end
    out:write('{"meta":', xperf.json(meta_of(profile, document.title or profile.title or "")), ',"libs":[],"threads":[')
    for i, track in ipairs(profile.tracks) do
      local thread = track.thread or NO_THREAD
      local pid = unique(track, thread.pid)
      out:write(('%s\n{"name":%s,"processName":%s,"pid":"%s","tid":"%s","isMainThread":%s,'):format(
        i > 1 and "," or "", xperf.json(thread.comm), xperf.json(process_names[pid]), pid, unique(track, thread.tid),
        tostring(thread.pid == thread.tid)))
      out:write('"processType":"default","processStartupTime":0,"processShutdownTime":null,"registerTime":0,',
        '"unregisterTime":null,', NO_MARKERS)
      profile:write_firefox_tables(i, out)
      out:write("}")
    end
    out:write("]}\n")
  end,
}
