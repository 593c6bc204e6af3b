-- Each of these reads a program's output and returns weights by key, so that two outputs can be compared.
local cjson = require("cjson")
local support = require("support")

local tallies = {}

-- `parse(line)` returns a key and its weight (1 by default), or nothing.
function tallies.by_line(parse)
  return function(path)
    local tally = {}
    for line in io.lines(path) do
      local key, weight = parse(line)
      if key then tally[key] = (tally[key] or 0) + (weight and tonumber((tostring(weight):gsub(",", ""))) or 1) end
    end
    return tally
  end
end

-- Programs spell an unresolved name in their own ways.
local function name_of(text)
  text = text:match("^%s*(.-)%s*$"):gsub("^%[.%] ", "")
  return (text:find("^0x%x+$") or text:find("^0+$") or text:find("^%[.*%]$")) and "?" or text
end

-- Of `report -t '|'`, with a weight in the first column.
tallies.rows = tallies.by_line(function(line)
  local weight, rest = line:match("^%s*([%d.]+)%%?%s*|(.*)")
  -- perf adds a column of IPC to branches.
  return weight and rest:gsub("|[^|]*%[[ %d.]+%%%]%s*$", ""):gsub("[^|]+", name_of), weight
end)

-- The same by addresses, which `rows` takes for unresolved names.
tallies.addresses = tallies.by_line(function(line)
  local weight, address = line:match("^%s*(%d+)%s*|[%[.%] ]*0x0*(%x+)")
  return address, weight
end)

-- The same by the rows' weights alone, whatever they are called.
tallies.row_sizes = tallies.by_line(function(line)
  local weight = line:match("^%s*(%d+)%s*|")
  return weight, weight
end)

-- The samples that the headings of a text report state.
tallies.stated_samples = tallies.by_line(function(line)
  local count = line:match("^# .* ([%d,]+) samples")
  return count and "total", count
end)

-- The sum of another tally's weights.
function tallies.summed(tally)
  return function(path)
    local total = 0
    for _, weight in pairs(tally(path)) do total = total + weight end
    return { total = total }
  end
end

-- The sum of the first column.
tallies.total = tallies.by_line(function(line)
  local count = line:match("^%s*(%d+)%s*|") or line:match("^%s*(%d+)%s*$")
  return count and "total", count
end)

-- Whether the output has the pattern.
function tallies.holds(pattern)
  return function(path) return { [pattern] = support.read(path):find(pattern) and 1 } end
end

-- Without the unresolved rows, of which broken stacks give thousands that each round their share.
function tallies.named_rows(path)
  local tally = tallies.rows(path)
  tally["?"] = nil
  return tally
end

-- Of `diff -t '|'`: each named function's share in the baseline, and in the other recording. perf lists
-- unnamed code by address.
function tallies.changes(path)
  local tally = {}
  for line in io.lines(path) do
    local before, change, object, symbol = line:match("^([^#|]*)|([^|]*)|([^|]*)|(.*)")
    if before and name_of(symbol) ~= "?" then
      local key = name_of(object) .. "|" .. name_of(symbol)
      before, change = tonumber(before) or 0, tonumber(change:match("[-+%d.]+"))
      tally["before " .. key] = (tally["before " .. key] or 0) + before
      tally["after " .. key] = (tally["after " .. key] or 0) + (change and math.max(before + change, 0) or 0)
    end
  end
  return tally
end

-- Every line, whatever its spacing. A frame is its symbol and offset, since perfs differ on its address.
-- Where node has reused an address, perf takes any of its names and xperf the last.
function tallies.text(path)
  local tally = {}
  for line, count in pairs(tallies.by_line(function(line) return line end)(path)) do
    local key = line:find("%(/tmp/perf%-%d+%.map%)$") and "a JIT frame"
      or line:find("%S") and line:gsub("^\t%s*%x+ ", ""):gsub("%s+", " "):gsub("^ ", ""):gsub(" $", "")
    if key then tally[key] = (tally[key] or 0) + count end
  end
  return tally
end

-- Of the hooks: a weight, then a key.
tallies.weighed = tallies.by_line(function(line)
  local weight, key = line:match("^(%d+) (.*)")
  return key, weight
end)

-- Less what xperf adds to tell namesakes apart. JIT frames count as one, as in `text`.
local function leaf_name(text)
  return text:find("^JS:") and "a JIT frame" or name_of((text:gsub(" %b()$", "")))
end

-- Periods by the innermost function.
tallies.folded = tallies.by_line(function(line)
  local stack, period = line:match("^(.*) (%d+)$")
  return stack and leaf_name(stack:match("^.*;(.*)") or stack), period
end)

-- The same, from `perf script -G -F period,ip,sym`.
tallies.leaves = tallies.by_line(function(line)
  local period, leaf = line:match("^ *(%d+) +%x+ (.*)")
  return leaf and leaf_name((leaf:gsub(";", ":"))), period
end)

-- Samples by thread, in a Firefox profile.
function tallies.firefox(path)
  local tally = {}
  for _, thread in ipairs(cjson.decode(support.read(path)).threads) do
    local tid = tostring(thread.tid):match("%d+")
    tally[tid] = (tally[tid] or 0) + thread.samples.length
  end
  return tally
end

-- The number of lines that match.
function tallies.count(pattern)
  return tallies.by_line(function(line) return line:find(pattern) and pattern end)
end

-- The lines that match, by what does.
function tallies.each(pattern)
  return tallies.by_line(function(line) return (line:match(pattern)) end)
end

-- The number of matches, however many a line has.
function tallies.matches(pattern)
  return function(path) return { [pattern] = select(2, support.read(path):gsub(pattern, "")) } end
end

-- Of a table in xperf's JSON. `parse(row)` returns a key and its weight, or nothing.
function tallies.json(name, parse)
  return function(path)
    local tally = {}
    for _, row in ipairs(support.rows_by_table(cjson.decode(support.read(path)))[name] or {}) do
      local key, weight = parse(row)
      if key then tally[key] = (tally[key] or 0) + weight end
    end
    return tally
  end
end

-- The sum of all the JSON arrays of this name.
function tallies.array(name)
  return function(path)
    local total = 0
    for numbers in support.read(path):gmatch(('"%s":%%[([%%d,]*)%%]'):format(name)) do
      for number in numbers:gmatch("%d+") do total = total + number end
    end
    return { total = total }
  end
end

local function varint(bytes, at)
  local value, scale = 0, 1
  while bytes:byte(at) >= 128 do value, scale, at = value + (bytes:byte(at) - 128) * scale, scale * 128, at + 1 end
  return value + bytes:byte(at) * scale, at + 1
end

-- Calls `take` with the bytes of each of a protocol buffer's fields of one number.
local function each_field(bytes, number, take)
  local at = 1
  while at <= #bytes do
    local tag, value
    tag, at = varint(bytes, at)
    value, at = varint(bytes, at)
    if tag == 8 * number + 2 then take(bytes:sub(at, at + value - 1)) end
    if tag % 8 == 2 then at = at + value end
  end
end

-- The sum of the samples' second values, in an unpacked pprof file.
function tallies.pprof(path)
  local SAMPLE, VALUES, total = 2, 2, 0
  each_field(support.read(path), SAMPLE, function(sample)
    each_field(sample, VALUES, function(values) total = total + varint(values, select(2, varint(values, 1))) end)
  end)
  return { total = total }
end

return tallies
