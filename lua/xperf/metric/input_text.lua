---Finds an input's number in text: alone in a file, after some words, or as a series in Prometheus's text format.
---Whatever could be read in two ways gives no number, and a reason that goes after the file's name.
local input_text = {}

-- What may stand between the groups of a long number's digits, in one country or another.
local GROUP_MARKS = { ",", "'", "_", ".", "\194\160", "\226\128\175", "\226\128\137", "\226\128\153" }
local SEPARATORS = "^[%s:=,;|\"']*"

---@param rest string What follows the digits that were read.
---@param digits string
---@return boolean # Whether the number seems to go on, as in 1,234 or 1 234.
local function continues(rest, digits)
  for _, mark in ipairs(GROUP_MARKS) do
    if rest:sub(1, #mark) == mark and rest:find("^%d", #mark + 1) then return true end
  end
  local after_groups = digits:find("^%d%d?%d?$") and rest:find("^ %d%d%d%f[%D]") and rest:gsub(" %d%d%d%f[%D]", "")
  return after_groups and not after_groups:find("%d") or false
end

---@param text string It starts with the number.
---@return number? value
---@return string rest_or_reason
local function leading_number(text)
  local digits = text:match("^0[xX]%x+") or text:match("^[-+]?%d*%.?%d+[eE][-+]?%d+") or text:match("^[-+]?%d*%.?%d+")
  local value = tonumber(digits or "")
  if not value or value - value ~= 0 then return nil, "has no number" end
  local rest = text:sub(#digits + 1)
  if continues(rest, digits) then
    return nil, ("has the ambiguous number '%s'; write plain digits, and a point before any fraction")
      :format(text:match("^[^%a]+"):sub(1, 24):match("^.*%d"))
  end
  if rest:find("^ ?[kKMGT]%f[%W]") then
    return nil, ("has the rounded number '%s'; write all its digits"):format(digits .. rest:match("^ ?%a"))
  end
  return value, rest
end

---@param text string
---@return string # A Lua pattern for the text, in which any run of spaces matches any other.
local function literal(text)
  return (text:match("^%s*(.-)%s*$"):gsub("%p", "%%%0"):gsub("%s+", "%%s+"))
end

---@param text string Between a series' braces.
---@return table<string, string>
local function labels_of(text)
  local labels = {}
  local plain = text:gsub("\\\\", "\1"):gsub('\\"', "\2")
  for name, value in plain:gmatch('([%w_]+)%s*=%s*"([^"]*)"') do labels[name] = value end
  return labels
end

---@param line string
---@param name string
---@param wanted table<string, string>
---@return string? rest From the value on, if the line is a series of this name that has the wanted labels.
local function match_series(line, name, wanted)
  local labels, rest = line:match("^%s*" .. literal(name) .. "%s*{(.-)}%s+([^\"]*)$")
  if not labels then return nil end
  local has = labels_of(labels)
  for label, value in pairs(wanted) do
    if has[label] ~= value then return nil end
  end
  return rest
end

---@param line string
---@param field string
---@return string? rest What follows the field's words, which may have others between them.
local function match_words(line, field)
  local position = 1
  for word in field:gmatch("%S+") do
    local pattern = literal(word)
    local first, last = line:find(pattern, position)
    -- `rss` is neither `total_rss` nor `rss_huge`.
    while first and (word:find("^[%w_]") and line:sub(first - 1, first - 1):find("[%w_]")
      or word:find("[%w_]$") and line:find("^[%w_{(]", last + 1)) do
      first, last = line:find(pattern, first + 1)
    end
    if not first then return nil end
    position = last + 1
  end
  return (line:sub(position):gsub(SEPARATORS, ""))
end

---@param text string
---@param field string
---@return string[] found What follows the field, for each line that has it before a number.
---@return boolean are_series
local function after_field(text, field)
  local name, labels = field:match("^%s*([%w_:]+)%s*{(.*)}%s*$")
  local wanted, series, plain, unnumbered = labels_of(labels or ""), {}, {}, {}
  local first_word = name or field:match("%S+")
  for line in text:gmatch("[^\r\n]+") do
    if line:find(first_word, 1, true) and not line:find("^%s*#") then
      local labelled = match_series(line, name or field, wanted)
      local rest = not labelled and not next(wanted) and not line:find('^%s*[%w_:]+{[%w_]+="')
        and match_words(line, name or field)
      series[#series + 1] = labelled
      if rest then table.insert(rest:find("^[-+]?%.?%d") and plain or unnumbered, rest) end
    end
  end
  if series[1] then return require("xperf.lists").append(series, plain), true end
  return plain[1] and plain or unnumbered, false
end

---@param text string
---@return string[]? found Each line that has a digit, from its number on.
local function lone_numbers(text)
  local found = {}
  for line in text:gmatch("[^\r\n]+") do
    local rest = not line:find("^%s*#") and (" " .. line):match("[^%w_.+-]([-+]?%.?%d.*)")
    local value, after = leading_number(rest or "")
    if value and after:find("%d") then return nil end
    found[#found + 1] = rest or nil
  end
  return found
end

---@param text string A file's bytes.
---@param source xperf.InputSource
---@return number? value
---@return string? reason
---@return string? unit A unit of size that follows it, such as "kB".
function input_text.in_file(text, source)
  if text:find("^\255\254") or text:find("^\254\255") then return nil, "is UTF-16; write it as UTF-8" end
  if text:find("\0", 1, true) then return nil, "has a NUL byte, so it is half-written or not text" end
  text = text:gsub("^\239\187\191", "")
  if not text:find("%S") then return nil, "is empty" end
  local found, are_series
  if source.field then
    found, are_series = after_field(text, source.field)
    if not found[1] then found, are_series = after_field(text:lower(), source.field:lower()) end
  else
    found = lone_numbers(text)
  end
  local subject = source.field and (" after '%s'"):format(source.field) or ""
  if not found then return nil, "has several numbers on a line; name the word before the right one with 'field'" end
  if not found[1] then return nil, source.field and ("has no '%s'"):format(source.field) or "has no number" end
  local lines = source.lines or are_series and "sum"
  if found[2] and not lines then
    return nil, ("has %d lines with a number%s; choose with 'field', or with 'lines: first', 'last' or 'sum'")
      :format(#found, subject)
  end
  local total, unit = 0, nil
  for i = lines == "last" and #found or 1, lines == "first" and 1 or #found do
    local value, rest = leading_number(found[i])
    if not value then return nil, rest == "has no number" and rest .. subject or rest end
    total, unit = total + value, rest:match("^%s*([kKMGT]?i?B)%f[%W]")
  end
  return total, nil, unit
end

---@param template string Text with `{n}` for the number; without it, the number follows the text.
---@return fun(line: string): number?, string? match Gives the line's number, why it is of no use, or nothing.
function input_text.in_line(template)
  local before, after = template:match("^(.-){n}(.*)$")
  local opening, ending = literal(before or template), "^%s*" .. literal(after or "")
  if (before or template):find("^%s*[%w_]") then opening = "%f[%w_]" .. opening end
  local pattern = opening == "" and "%f[%w_.,'+-]()[-+]?%.?%d" or opening .. "[%s:=]*()[-+]?%.?%d"
  return function(line)
    line = line:gsub("\27%[[%d;]*m", "")
    for start in line:gmatch(pattern) do
      local text = line:sub(start --[[@as integer]])
      local value, rest = leading_number(text)
      if value and rest:find(ending) then return value end
      if not value and text:gsub("^[^%a]*%d ?[kKMGT]?%f[%W]", ""):find(ending) then return nil, rest end
    end
  end
end

return input_text
