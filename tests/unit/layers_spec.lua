-- The engine and the Lua library have no cycles, between files or between folders. The code itself is the source.
local maps = require("xperf.maps")
local support = require("support")

local function files(folder, pattern)
  return support.lines(support.must({ "find", ".", "-name", pattern }, { cwd = support.root .. "/" .. folder }).stdout)
end

-- Gives each Lua module the set of those that it requires.
-- The public API names its parts in strings, and is at the top.
local function lua_graph()
  local graph = {}
  for _, path in ipairs(files("lua/xperf", "*.lua")) do
    local name = path:sub(3, -#".lua" - 1):gsub("/?init$", "")
    local code = ("\n" .. support.read(support.root .. "/lua/xperf/" .. path)):gsub("\n%s*%-%-[^\n]*", "")
    graph[name] = {}
    for required in code:gsub("%[(=*)%[.-%]%1%]", ""):gmatch('require%("([^"]+)"%)') do
      local module = required == "ffi" and "[ffi]" or required:match("^xperf%.(.*)")
      if module then graph[name][module:gsub("%.", "/")] = true end
    end
  end
  return graph
end

-- A C file and its header are one module.
local function engine_graph()
  local graph = {}
  for _, path in ipairs(files("engine", "*.[ch]")) do
    local name = path:sub(3, -3):gsub("^include/", "")
    graph[name] = graph[name] or {}
    for included in support.read(support.root .. "/engine/" .. path):gmatch('#include "([^"]+)%.h"') do
      graph[name][included] = true
    end
  end
  return graph
end

local function by_folder(graph)
  local folders = {}
  for name, needed in pairs(graph) do
    local folder = name:match("^[^/]*")
    folders[folder] = folders[folder] or {}
    for other in pairs(needed) do folders[folder][other:match("^[^/]*")] = true end
  end
  return folders
end

-- One line for each edge that closes a cycle.
local function cycles(graph)
  local found, path, position, done = {}, {}, {}, {}
  local function visit(name)
    path[#path + 1], position[name] = name, #path + 1
    for _, other in ipairs(maps.sorted_keys(graph[name] or {})) do
      if position[other] and other ~= name then
        found[#found + 1] = table.concat(path, " -> ", position[other]) .. " -> " .. other
      elseif not position[other] and not done[other] then
        visit(other)
      end
    end
    path[#path], position[name], done[name] = nil, nil, true
  end
  for _, name in ipairs(maps.sorted_keys(graph)) do
    if not done[name] then visit(name) end
  end
  return table.concat(found, "\n")
end

describe("the code", function()
  local lua, engine = lua_graph(), engine_graph()

  it("is read by this test", function()
    assert.is_true(lua["record/plan"]["record/sampling"] and engine["capture/bpf"]["base/memory"])
    assert.equal("a -> b -> a", cycles({ a = { b = true }, b = { a = true, c = true } }))
  end)

  it("has no cycle among the engine's files", function() assert.equal("", cycles(engine)) end)
  it("has no cycle among the engine's folders", function() assert.equal("", cycles(by_folder(engine))) end)
  it("has no cycle among the Lua library's files", function() assert.equal("", cycles(lua)) end)
  it("has no cycle among the Lua library's folders", function() assert.equal("", cycles(by_folder(lua))) end)

  it("uses the FFI only in core", function()
    for name, needed in pairs(lua) do assert(not needed["[ffi]"] or name:find("^core/"), name .. " uses the FFI") end
  end)
end)
