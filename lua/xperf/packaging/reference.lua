---Writes the manual's reference of the Lua API from the annotations:
---
---    xperf lua lua/xperf/packaging/reference.lua >docs/lua-api.md
---
---It has what `require("xperf")` gives, the types that those functions name, and the types of TOPICS. Left out are the
---members that are `package` or `private`, whose description begins with "Internal", or that name any other type.
local annotations = require("xperf.packaging.annotations")

local OPENING = [[
# Lua API reference

All of it comes from `require("xperf")`. [Modules](modules.md) says where each kind of file goes, and the
[glossary](glossary.md) explains the terms. This page is generated from the library's annotations, which
[editors](install.md#editors) read too. A `?` marks what may be left out, or may be nil.
]]

-- A topic's heading must not be the name of a type, since links go by headings.
local TOPICS = {
  { "Queries and tables", [[QuerySpec Table TableSpec Column ShownColumn NewColumn GroupMeasure Combining
    JoinOptions CellFormat ValueType]] },
  { "Keys and layouts", "KeyDefinition LayoutDefinition SectionDefinition LayoutColumn" },
  { "Writing", "Writable WriteOptions Format Document Note Measured Output RowPattern PatternField Escape" },
  { "Profiles", "StackStyle Profile Plot" },
  { "Stacks in a format", "StackStyle Profile ProfileMeasure ProfileTrack ProfileFrame FrameKind" },
  { "Commands", "CommandSpec OptionSpec Option CommandResult WatchSpec" },
  { "Scripts", [[Script HookNeeds SampleHook OnRecord SampledMetric Spans DeclaredSpans Hist HistField HistOptions
    Stats]] },
  { "Samples", [[Sample SampledEvent SampledRecording Thread Symbol Dso Frame Stack Branch MemoryAccess Exact
    LiveSpec]] },
  { "Transforms", "TransformDefinition TransformFrame FrameChange" },
  { "Runtimes", "RuntimeDefinition RuntimeDescription RuntimeBinary Walk WalkValue WalkNumber"
    .. " GeneratedCode CodeAnswer GeneratedFrame RuntimeProcess" },
  { "Counts", "CountersSpec Counters Counting CountingResult" },
}

local types = annotations.read(require("xperf.host").home .. "/lua/xperf")
local is_public, others = {}, {}

for _, topic in ipairs(TOPICS) do
  for name in topic[2]:gmatch("%S+") do is_public["xperf." .. name] = types["xperf." .. name] end
end
for _, field in ipairs(types.xperf.fields) do
  for name in field.type:gmatch("xperf%.%u%w*") do
    if not is_public[name] then is_public[name], others[#others + 1] = assert(types[name], name), name end
  end
end

---@param name string
---@return string
local function short(name)
  return (name:gsub("xperf%.(%u)", "%1"))
end

---@param text string
---@return string
local function cell(text)
  return (text:gsub("|", "\\|"))
end

---@param signature string
---@return string? links Nothing if it names a type that is not public.
local function links_in(signature)
  local links, is_linked = {}, {}
  for name in signature:gmatch("xperf%.%u%w*") do
    if not is_public[name] then return nil end
    if not is_linked[name] then
      links[#links + 1], is_linked[name] = ("[%s](#%s)"):format(short(name), short(name):lower()), true
    end
  end
  return table.concat(links, ", ")
end

---@param signature string
---@param about string
---@param owner xperf.AnnotatedType
---@return string?
local function row(signature, about, owner)
  local links = links_in((signature:gsub(owner.name:gsub("%.", "%%.") .. "%f[^%w.]", "")))
  if not links then return nil end
  local meaning = about .. (links ~= "" and (about ~= "" and " " or "") .. "See " .. links .. "." or "")
  return ("| `%s` | %s |"):format(cell(short(signature)), cell(meaning))
end

---@param field xperf.AnnotatedValue
---@param owner xperf.AnnotatedType
---@return string
local function field_signature(field, owner)
  local prefix, call = owner.name == "xperf" and "xperf." or "", field.type:match("^fun(%(.*)")
  if not call then return ("%s%s: %s"):format(prefix, field.name, field.type) end
  local without_self = call:match("^%(self: [%w.]+,? ?(.*)")
  return without_self and (":%s(%s"):format(field.name, without_self) or prefix .. field.name .. call
end

---@param method xperf.AnnotatedMethod
---@return string signature
---@return string about With what is said of its parameters.
local function describe_method(method)
  local params, returns, about = {}, {}, method.about
  for i, param in ipairs(method.params) do
    params[i] = param.name .. ": " .. param.type
    if param.about ~= "" then about = ("%s `%s`: %s"):format(about, param.name:gsub("?", ""), param.about) end
  end
  for i, result in ipairs(method.returns) do returns[i] = result.type end
  local results = returns[1] and ": " .. table.concat(returns, ", ") or ""
  return ("%s(%s)%s"):format(method.name, table.concat(params, ", "), results), (about:gsub("^ ", ""))
end

---@param own xperf.AnnotatedType
---@return string
local function section(own)
  local rows = {}
  for _, field in ipairs(own.fields) do
    if not field.is_internal then rows[#rows + 1] = row(field_signature(field, own), field.about, own) end
  end
  for _, method in ipairs(own.methods) do
    if not method.is_internal then
      local signature, about = describe_method(method)
      rows[#rows + 1] = row(signature, about, own)
    end
  end
  local parts = { (own == types.xperf and "## " or "### ") .. short(own.name), own.about ~= "" and own.about or nil }
  if own.is and links_in(own.is) then
    local links, is_parent = links_in(own.is), types[own.is] and rows[1]
    parts[#parts + 1] = is_parent and ("It also has all that %s has."):format(links)
      or ("`%s`%s"):format(short(own.is), links ~= "" and ". See " .. links .. "." or "")
  end
  if rows[1] then parts[#parts + 1] = "| Name | Meaning |\n|---|---|\n" .. table.concat(rows, "\n") end
  return table.concat(parts, "\n\n")
end

io.write(OPENING, "\n", section(types.xperf), "\n")
for _, topic in ipairs(TOPICS) do
  io.write("\n## ", topic[1], "\n")
  for name in topic[2]:gmatch("%S+") do io.write("\n", section(assert(types["xperf." .. name], name)), "\n") end
end
if others[1] then io.write("\n## Other types\n") end
for _, name in ipairs(others) do io.write("\n", section(types[name]), "\n") end
