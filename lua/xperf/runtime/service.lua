---Answers the recorder's questions from the runtime modules, in a Lua state of its own on the recorder's thread.
local core = require("xperf.core.runtime")
local generated = require("xperf.runtime.generated")
local loader = require("xperf.module.loader")
local modules = require("xperf.runtime.module")
local schema = require("xperf.module.schema")
local walk = require("xperf.runtime.walk")

local LARGEST_LINE = 2 ^ 31

---By the descriptions' numbers.
---@type table<integer, {name: function?, generated: function?, path: string, has_failed: boolean?}>
local namers = {}

---@param request xperf.RuntimeRequest
local function describe(request)
  local module, binary = loader.read(assert(request.module_path), "runtimes"), assert(request.binary)
  local described, reason = modules.compile(module).describe(binary)
  if not described then
    return reason and request:complain(("%s has only native frames: %s"):format(binary.path, reason))
  end
  described = schema.check(modules.description, described, module.place:at("describe"))
  local walks = described.walk ~= nil
  if walks ~= (described.name ~= nil) or walks == (described.generated ~= nil) then
    module.place:at("describe"):fail("a description has 'walk' and 'name', or else 'generated'")
  end
  local evaluators = {}
  for _, name in ipairs(described.evaluators or {}) do
    local address, size = binary:symbol(name)
    evaluators[#evaluators + 1] = address and { address, size }
  end
  if #evaluators > core.MOST_EVALUATORS then
    module.place:at("describe"):fail("a runtime has at most %d evaluators", core.MOST_EVALUATORS)
  end
  request:describe(walks and walk.compile(described.walk, binary) or nil, evaluators)
  namers[request.number] = { name = described.name, generated = described.generated, path = module.path }
end

---@param request xperf.RuntimeRequest
local function name(request)
  local called, file, line = namers[request.number].name(unpack(request:fields()))
  if called == nil then return end
  if type(called) ~= "string" or type(file or "") ~= "string" or type(line or 0) ~= "number" then
    error("'name' has to give a function's name, its file and a line, or nothing", 0)
  end
  request:name(called, file, line and line > 0 and line < LARGEST_LINE and line or nil)
end

---@param request xperf.RuntimeRequest
local function answer(request)
  generated.answer(request, assert(namers[request.number].generated))
end

---Says where in a module an error arose, if its message does not.
---@param path string
---@param problem any
---@return string
local function located(path, problem)
  local message = tostring(problem)
  if message:find(path:match("[^/]*$") .. ":", 1, true) then return message end
  for level = 2, math.huge do
    local info = debug.getinfo(level, "Sl")
    if not info then break end
    if info.source == "@" .. path then return ("%s:%d: %s"):format(path, info.currentline, message) end
  end
  return ("%s: %s"):format(path, message)
end

---@param pointer lightuserdata An `xp_runtime_request`.
return function(pointer)
  local request = core.request(pointer)
  local namer = not request.binary and namers[request.number]
  local path = namer and namer.path or request.module_path --[[@as string]]
  local serve = request.question and answer or namer and name or describe
  local ok, problem = xpcall(serve, function(raised) return located(path, raised) end, request)
  request:close()
  if ok then return end
  if not namer then return request:complain(("%s has only native frames: %s"):format(request.binary.path, problem)) end
  if not request.question then request:name("[unknown]") end
  if not namer.has_failed then request:complain("some frames are [unknown]: " .. problem) end
  namer.has_failed = true
end
