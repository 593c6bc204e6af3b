-- The Lua library requires only what the tables of docs/architecture.md allow.
local support = require("support")

local LIBRARY = support.root .. "/lua/xperf/"

local function quoted(cell)
  local names = {}
  for name in cell:gmatch("`([^`]+)`") do names[#names + 1] = name:gsub("%.lua$", "") end
  return names
end

-- The first two cells of each row of the table with this heading, as lists of names.
local function rows_under(heading)
  local page, rows = support.read(support.root .. "/docs/architecture.md"), {}
  local body = page:match("\n[|-]+(\n.-)\n\n", (assert(page:find("\n| " .. heading .. " |", 1, true))))
  for first, second in body:gmatch("\n|([^|]*)|([^|]*)|") do rows[#rows + 1] = { quoted(first), quoted(second) } end
  return rows
end

describe("the Lua library", function()
  local layer_of, needs = { host = 0 }, {}
  local layers = rows_under("`lua/xperf/`")
  for number, row in ipairs(layers) do
    for _, part in ipairs(row[1]) do layer_of[part] = number end
  end
  for path in support.must({ "find", LIBRARY, "-name", "*.lua" }).stdout:gmatch("[^\n]+") do
    local file = path:sub(#LIBRARY + 1, -#".lua" - 1)
    needs[file] = {}
    local code = ("\n" .. support.read(path)):gsub("\n%s*%-%-[^\n]*", ""):gsub("%[(=*)%[.-%]%1%]", "")
    for name in code:gmatch('require%("([^"]+)"') do
      needs[file][name == "xperf" and "init" or name:match("^xperf%.([%w_]+)") or name == "ffi" and name or ""] = true
    end
  end

  local function offences(offends)
    local found = {}
    for file, needed in pairs(needs) do
      for part in pairs(needed) do
        found[#found + 1] = part ~= "" and offends(file, part) and ("%s.lua uses %s"):format(file, part) or nil
      end
    end
    table.sort(found)
    return found
  end

  it("has a row for each of its parts", function()
    assert.is_true(needs["compare/measurer"].counting)
    for file in pairs(needs) do assert.is_number(layer_of[file:match("^[^/]+")], file .. ".lua is in no row") end
  end)

  it("reaches down the table just where the page says so", function()
    local allowed = {}
    for _, row in ipairs(rows_under("File")) do
      for _, file in ipairs(row[1]) do allowed[#allowed + 1] = ("%s.lua uses %s"):format(file, row[2][1]) end
    end
    table.sort(allowed)
    assert.same(allowed, offences(function(file, part)
      return (layer_of[part] or 0) > (layer_of[file:match("^[^/]+")] or math.huge)
    end))
  end)

  it("uses the FFI only in core", function()
    assert.same({}, offences(function(file, part) return part == "ffi" and not file:find("^core/") end))
  end)
end)
