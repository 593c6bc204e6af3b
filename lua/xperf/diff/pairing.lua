---Pairs the rows that stand for the same thing in each recording's table for an event.
local hist = require("xperf.core.hist")
local key_ids = require("xperf.diff.identities")
local new_table = require("table.new")
local rows = require("xperf.report.rows")
local PART = require("xperf.table.sheet").PART

local pairing = {}

---One recording's part in a comparison.
---@class xperf.DiffSide
---@field name string The recording's.
---@field family? xperf.Family Nothing if no event has samples there.
---@field aliases table<string, string> The baseline's names for renamed objects.
---@field parts integer[] By the comparison's table: which of the family's it takes, or 0.
---@field tallies {period: number, samples: number}[] By the comparison's table.

---@class xperf.Pair: { [integer]: table? } The row of each recording that has one.
---@field first integer The first that has.
---@field part integer The table that it is in.
---@field threshold number That table's; see `methods.threshold`.

---@class xperf.Pairing
---@field count integer
---@field parts integer[] The table of each pair.
---@field positions integer[][] By recording, then by pair: where its family has the row.
---@field names (fun(pair: integer): string)[] Together they tell all pairs apart.
---@field parents? integer[] In a hierarchy, the pair above each; 0 at the top.

---@param side xperf.DiffSide
---@param index integer Of the key.
---@param by_number integer[] The ids of its values.
---@return any ids For each row, from 0; the id is 0 above the key in a hierarchy.
local function ids_of_rows(side, index, by_number)
  local own, grouping = side.family.sheet, side.family.grouping
  local ids, groups, groupings = hist.numbers(own.count), own.columns[rows.GROUP], own.columns.grouping
  for position = 1, own.count do
    local level = groupings and groupings[position] or grouping
    ids[position - 1] = level.keys[index] and by_number[level:key_number(groups[position], index)] or 0
  end
  return ids
end

---@param side xperf.DiffSide
---@return any parts For each row, from 0, its table in the comparison; 0 if its event is left out.
local function parts_of_rows(side)
  local own, part_of = side.family.sheet, {}
  for part, own_part in ipairs(side.parts) do part_of[own_part] = part end
  local parts, own_parts = hist.numbers(own.count), own.columns[PART]
  for position = 1, own.count do parts[position - 1] = part_of[own_parts[position]] or 0 end
  return parts
end

---@param found xperf.Cells
---@param key_count integer
---@return integer[]
local function parents_of(found, key_count)
  local parents = {}
  for pair = 1, found:count() do
    local depth = 0
    for index = 1, key_count do
      found.keys[index - 1] = found:key(pair - 1, index - 1)
      depth = found.keys[index - 1] ~= 0 and index or depth
    end
    found.keys[depth - 1], found.keys[key_count] = 0, found:key(pair - 1, key_count)
    parents[pair] = depth > 1 and found:find() + 1 or 0
  end
  return parents
end

---@param sides xperf.DiffSide[]
---@param model xperf.Family
---@return xperf.Pairing
function pairing.of(sides, model)
  local key_count, ids, paired = #model.grouping.keys, {}, { positions = {}, names = {} }
  local found = hist.new(key_count + 1)
  for file in ipairs(sides) do ids[file], paired.positions[file] = {}, {} end
  for index = 1, key_count do
    local by_number, known = key_ids(sides, index)
    for file, side in ipairs(sides) do ids[file][index] = side.family and ids_of_rows(side, index, by_number[file]) end
    for _, texts in ipairs({ known.scopes, known.names }) do
      table.insert(paired.names, function(pair) return texts[found:key(pair - 1, index - 1)] or "" end)
    end
  end
  for file, side in ipairs(sides) do
    if side.family then
      local count, parts = side.family.sheet.count, parts_of_rows(side)
      ids[file][key_count + 1] = parts
      local pair_of = found:find_rows(ids[file], count, parts)
      paired.positions[file] = new_table(found:count(), 0)
      for position = 1, count do paired.positions[file][pair_of[position - 1]] = position end
    end
  end
  paired.count, paired.parts = found:count(), new_table(found:count(), 0)
  for pair = 1, paired.count do paired.parts[pair] = found:key(pair - 1, key_count) end
  paired.parents = model.sheet.columns.depth and parents_of(found, key_count)
  return paired
end

return pairing
