---Numbers the frames of a query's profile as recordings are added, and describes them once all names are known.
local arrange = require("xperf.query.arrange")
local hist = require("xperf.core.hist")
local json = require("xperf.core.json")
local maps = require("xperf.maps")
local names = require("xperf.samples.names")
local cells_of = require("xperf.formats.fields").cells
local profiles = require("xperf.export.profile")
local rows = require("xperf.query.rows")
local tables = require("xperf.table")
local types = require("xperf.samples.types")
local vector = require("xperf.core.vector")

local frames = {}

---A frame is a row of four numbers. For code they are its symbol, class, file and line. For a label the first is 0, and
---the next two are the index of a root key and its value; all 0 is the mark of a cut stack.
---@class xperf.ProfileFrames
---@field package section xperf.ProfileSection
---@field package numbers xperf.Cells
---@field package classes xperf.Cells The numbers of the values of the section's `frame_keys`.
---@field package files string[]
---@field package file_numbers table<string, integer>
local Frames = {}
Frames.__index = Frames

---@param section xperf.ProfileSection
---@return xperf.ProfileFrames
function frames.new(section)
  local files = {}
  local file_numbers = maps.memo(function(file)
    files[#files + 1] = file
    return #files
  end)
  return setmetatable({
    section = section, numbers = hist.new(4), classes = hist.new(#section.frame_keys), files = files,
    file_numbers = file_numbers,
  }, Frames)
end

---@param self xperf.ProfileFrames
---@return integer frame
local function numbered(self, first, second, third, fourth)
  local keys = self.numbers.keys
  keys[0], keys[1], keys[2], keys[3] = first, second, third, fourth
  return self.numbers:find() + 1
end

---@param index integer Of the root key.
---@param value integer The number of its value.
---@return integer frame
function Frames:of_label(index, value)
  return numbered(self, 0, index, value, 0)
end

---@return integer frame What is put outermost in a stack that lacks its outermost frames.
function Frames:of_cut()
  return numbered(self, 0, 0, 0, 0)
end

---@param numbering xperf.Numbering
---@param recording xperf.QueryRecording
---@return any frames By location.
function Frames:of_locations(numbering, recording)
  local section, session, classes = self.section, recording.session, self.classes
  local symbol_number, numberers = numbering.values[section:frame_key()]:numberer(recording), {}
  for i, key in ipairs(section.frame_keys) do numberers[i] = numbering.values[key]:numberer(recording) end
  local by_location = hist.numbers(session:location_count() + 1)
  local by_symbol = not section.style.lines and not numberers[1] and {}
  for location = 1, session:location_count() do
    local symbol = session:symbol_id(location)
    if by_symbol then
      by_symbol[symbol] = by_symbol[symbol] or numbered(self, symbol_number(symbol), 0, 0, 0)
      by_location[location] = by_symbol[symbol]
    else
      for i, key in ipairs(section.frame_keys) do
        classes.keys[i - 1] = numberers[i](key.source.id_at(session, location))
      end
      local file, line
      if section.style.lines then file, line = session:source_at(location) end
      by_location[location] =
        numbered(self, symbol_number(symbol), classes:find(), file and self.file_numbers[file] or 0, file and line or 0)
    end
  end
  return by_location
end

---@return integer
function Frames:count()
  return self.numbers:count()
end

---@param values xperf.KeyValues
---@return string[] labels By the value's number.
function frames.labels_of(values)
  local all = vector.ids(values:count(), values:dictionary())
  for number = 1, all.count do all.ids[number - 1] = number end
  local column = { name = "label", format = values.key.format or "id", digits = values.key.digits }
  return cells_of(tables.of_vectors(all.count, { { column, all } }), "label")
end

---Namesakes are told apart, but compiling a function again or inlining it does not make it another.
---@param symbols xperf.Symbol[]
---@param compares? boolean Then they are not, since frames have to pair between recordings.
---@return string[]
local function names_of(symbols, compares)
  local all, bearers = {}, maps.memo(function() return {} end)
  for number, symbol in ipairs(symbols) do
    all[number] = profiles.name_of(symbol)
    if symbol.known and not symbol.inlined and symbol.dso.kind ~= "jit" and not compares then
      table.insert(bearers[all[number]], number)
    end
  end
  for _, numbers in pairs(bearers) do
    local namesakes = {}
    for i, number in ipairs(numbers[2] and numbers or {}) do namesakes[i] = symbols[number] end
    for i, name in ipairs(namesakes[1] and types.symbol.qualify(namesakes) or {}) do all[numbers[i]] = name end
  end
  return all
end

---What the page is told of each class: the cells that a report's row has for it, and its language.
---@param self xperf.ProfileFrames
---@param numbering xperf.Numbering
---@return string[] # JSON, by class from 1.
local function class_texts(self, numbering)
  local section, count, entries, columns = self.section, self.classes:count(), {}, {}
  for index, key in ipairs(section.frame_keys) do
    local values = vector.ids(count, numbering.values[key]:dictionary())
    for row = 0, count - 1 do values.ids[row] = self.classes:key(row, index - 1) end
    columns[index] = { name = "key " .. index, key = index, format = key.format, digits = key.digits }
    table.insert(entries, { columns[index], values })
    table.insert(entries, { { name = rows.key_column(index), internal = true }, values })
  end
  local described =
    arrange.described(numbering, section:regrouped(section.frame_keys), tables.of_vectors(count, entries), columns)
  local by_key, texts = {}, {}
  for index, column in ipairs(columns) do by_key[index] = cells_of(described, column.name) end
  local languages = section.has_language and table.remove(by_key) or {}
  for class = 1, count do
    local cells = {}
    for index, own in ipairs(by_key) do cells[index] = own[class] end
    texts[class] = json.encode({ cells = cells, language = languages[class] })
  end
  return texts
end

---@param numbering xperf.Numbering
---@return fun(frame: integer): xperf.ProfileFrame
function Frames:describer(numbering)
  local section, numbers, style = self.section, self.numbers, self.section.style
  local values, symbols, labels = numbering.values[section:frame_key()], {}, {}
  for number = 1, values:count() do symbols[number] = values:value(number) end
  for index, key in ipairs(section.shown_keys) do labels[index] = frames.labels_of(numbering.values[key]) end
  local symbol_names = names_of(symbols, section.sides[2] ~= nil)
  local classes = style.tables and class_texts(self, numbering) or {}
  return function(frame)
    local symbol, second, third = numbers:key(frame - 1, 0), numbers:key(frame - 1, 1), numbers:key(frame - 1, 2)
    if symbol == 0 then return profiles.label_frame(style, second == 0 and names.CUT or labels[second][third]) end
    local described =
      profiles.code_frame(style, symbols[symbol], symbol_names[symbol], self.files[third], numbers:key(frame - 1, 3))
    described.page_class = classes[second + 1]
    return described
  end
end

return frames
