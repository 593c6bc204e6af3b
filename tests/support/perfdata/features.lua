-- The feature sections of a made-up recording.
local encoder = require("support.perfdata.encoder")

local function put_text(out, text)
  out:counted(text)
end

local function put_texts(out, texts)
  out:u32(#texts)
  for _, text in ipairs(texts) do out:counted(text) end
end

local function put_event_names(out, _, writer)
  out:u32(#writer.events):u32(writer.attr_size)
  for _, event in ipairs(writer.events) do
    out:bytes(writer:attr(event)):u32(#event.ids):counted(event.name):u64s(event.ids)
  end
end

local function put_build_ids(out, objects, writer)
  for _, object in ipairs(objects) do writer:encode(out, "build_id", object) end
end

local function put_groups(out, groups)
  out:u32(#groups)
  for _, group in ipairs(groups) do
    out:counted(group.name or "{anon_group}"):u32((group.leader or 1) - 1):u32(group.members)
  end
end

local function put_pmus(out, pmus)
  out:u32(#pmus)
  for _, pmu in ipairs(pmus) do out:u32(pmu.type):counted(pmu.name) end
end

local FEATURES = {
  build_ids = { 2, put_build_ids }, hostname = { 3, put_text }, os_release = { 4, put_text },
  version = { 5, put_text }, arch = { 6, put_text }, cpu_description = { 8, put_text }, cpuid = { 9, put_text },
  cpus = { 7, function(out, count) out:u32(count):u32(count) end },
  total_memory = { 10, function(out, kibibytes) out:u64(kibibytes) end },
  command_line = { 11, put_texts }, event_names = { 12, put_event_names }, branch_stack = { 15, function() end },
  pmus = { 16, put_pmus }, groups = { 17, put_groups },
}

-- A list of { id, bytes }, by id.
return function(given, writer)
  -- perf ignores the features of a big-endian file that names no host.
  local wanted = { event_names = true, hostname = "made-up", arch = "x86_64", cpus = 64 }
  for _, event in ipairs(writer.events) do wanted.branch_stack = wanted.branch_stack or event.has.branches end
  for name, value in pairs(given) do wanted[name] = value end

  local sections = {}
  for name, value in pairs(wanted) do
    if value and type(name) == "number" then
      sections[#sections + 1] = { id = name, bytes = value }
    elseif value then
      local feature, out = FEATURES[name] or error("unknown feature " .. name), encoder.new(writer.big_endian)
      feature[2](out, value, writer)
      sections[#sections + 1] = { id = feature[1], bytes = out:take() }
    end
  end
  table.sort(sections, function(a, b) return a.id < b.id end)
  return sections
end
