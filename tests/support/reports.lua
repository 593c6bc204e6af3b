-- Made-up recordings with names, and ways to read what `report` says about them.
local perfdata = require("support.perfdata")
local support = require("support")

local reports = {}

local BASE, SIZE = 0x81000000, 0x100

-- A made-up kernel whose functions have these names, each 256 bytes long. Returns a function from a name
-- and an offset to an address, its mapping record, and the flags that make xperf or perf use it.
function reports.kernel(names)
  local lines, starts = { ("%016x T _text"):format(BASE - SIZE) }, {}
  for i, name in ipairs(names) do
    starts[name], lines[i + 1] = BASE + (i - 1) * SIZE, ("%016x T %s"):format(BASE + (i - 1) * SIZE, name)
  end
  lines[#lines + 1] = ("%016x T _etext\n"):format(BASE + #names * SIZE)
  local mapping = {
    "mmap", pid = -1, mode = "kernel", start = BASE - SIZE, size = (#names + 1) * SIZE, offset = BASE - SIZE,
    path = "[kernel.kallsyms]_text", time = 1,
  }
  return function(name, offset) return starts[name] + (offset or 0) end, mapping,
    "--kallsyms=" .. support.file("kallsyms", table.concat(lines, "\n"))
end

-- Samples are { "root;...;leaf", period = ..., and any other field }. Returns the words that read them.
function reports.of_stacks(samples, description)
  local names, seen = {}, {}
  for _, sample in ipairs(samples) do
    for name in sample[1]:gmatch("[^;]+") do
      if not seen[name] then seen[name], names[#names + 1] = true, name end
    end
  end
  local address, mapping, flag = reports.kernel(names)
  description = description or {}
  description.sample = description.sample or "ip tid time cpu period callchain"
  table.insert(description, 1, mapping)
  table.insert(description, 2, { "comm", pid = 100, comm = "app", time = 2 })
  for _, sample in ipairs(samples) do
    local record = { "sample", mode = "kernel", period = 1, callchain = { "kernel" } }
    for name in sample[1]:gmatch("[^;]+") do table.insert(record.callchain, 2, address(name, 8)) end
    for field, value in pairs(sample) do
      if field ~= 1 then record[field] = value end
    end
    record.ip = record.callchain[2]
    description[#description + 1] = record
  end
  return { flag, "-i", perfdata.write(support.path("made-up.data"), description) }
end

function reports.words(input, ...)
  local words = { "report", ... }
  return table.move(input, 1, #input, #words + 1, words)
end

function reports.document(input, ...)
  return support.json(reports.words(input, ...))
end

function reports.text(input, ...)
  return support.ok(reports.words(input, ...)).stdout
end

-- The named columns of each row of a table, with numbers rounded to two decimals.
function reports.cells(tbl, ...)
  local result = {}
  for i, row in ipairs(tbl.rows) do
    result[i] = {}
    for k, name in ipairs({ ... }) do
      result[i][k] = type(row[name]) == "number" and math.floor(100 * row[name] + 0.5) / 100 or row[name]
    end
  end
  return result
end

-- The rows of `PROGRAM report -t '|'` with blanks squeezed, sorted. `keep` may rewrite or drop each.
function reports.separated(program, flags, path, keep)
  local printed = support.must(("%s report --stdio -f -g none -t '|' %s -i %s"):format(program, flags, path)).stdout
  local rows = {}
  for line in printed:gmatch("[^\n]+") do
    local row = not line:find("^#") and line:find("|") and line:gsub("%s*|%s*", "|"):match("^%s*(.-)%s*$")
    rows[#rows + 1] = row and (keep or tostring)(row) or nil
  end
  table.sort(rows)
  return rows
end

return reports
