-- For tests of counting: the workload, `stat` as a document, and a made-up sysfs over real software counters.
local cjson = require("cjson")
local support = require("support")

local counting = {}

-- The words of a command line, with W for tests/workloads/counted.c.
function counting.words(line)
  local words = {}
  for word in line:gmatch("%S+") do words[#words + 1] = word == "W" and support.workload("counted.c") or word end
  return words
end

function counting.run(line, options)
  support.need_events()
  return support.xperf(counting.words("stat " .. line), options)
end

-- A shell scene that has to succeed, in which $C is the workload.
function counting.scene(script, options)
  return require("support.recorder").must("C=" .. support.quote(counting.words("W")[1]) .. "\n" .. script, options)
end

local function without_nulls(value)
  for key, item in pairs(type(value) == "table" and value or {}) do value[key] = without_nulls(item) end
  if value ~= cjson.null then return value end
end

-- One document for each line of JSON, with its tables' rows by name and its notes' messages by kind.
function counting.decode(text)
  local documents = {}
  for line in text:gsub("\n ", ""):gmatch("[^\n]+") do
    local decoded = without_nulls(cjson.decode(line))
    local document = support.rows_by_table(decoded)
    document.notes = {}
    for _, note in ipairs(decoded.quality) do document.notes[note.kind] = note.message end
    documents[#documents + 1] = document
  end
  return documents
end

-- The first document of a `stat` that has to succeed, then all of them.
function counting.json(line, options)
  local subcommand, rest = line:match("^(re%a+) (.*)$")
  local result = support.succeeded(counting.run((subcommand or "") .. " --format json " .. (rest or line), options))
  local documents = counting.decode(result.stderr)
  return documents[1], documents
end

-- One field of each row that has the given values.
function counting.column(rows, field, where)
  local values = {}
  for _, row in ipairs(rows) do
    if support.has_values(row, where or {}) then values[#values + 1] = row[field] or false end
  end
  return values
end

-- An event's name without the `u` that it gains when an ordinary user counts it.
function counting.unmarked(name)
  return (name:gsub(":u$", ""):gsub("/u$", "/"):gsub(":u ", " "))
end

function counting.sum(values)
  local total = 0
  for _, value in ipairs(values) do total = total + (value or 0) end
  return total
end

-- Options for a run on a sysfs with these PMUs, each a table of files. Their type is that of software events.
function counting.sysfs(pmus)
  local files = { ["bus/event_source/devices/software/type"] = "1", ["devices/system/.keep"] = "" }
  for name, own in pairs(pmus) do
    local folder = "bus/event_source/devices/" .. name .. "/"
    files[folder .. "type"], files[folder .. "format/event"] = "1", "config:0-7"
    for path, text in pairs(own) do files[folder .. path] = text end
  end
  local root = support.folder(files)
  support.must({ "ln", "-s", "/sys/devices/system/cpu", "/sys/devices/system/node", root .. "/devices/system/" })
  return { env = { SYSFS_PATH = root } }
end

return counting
