-- PHP 8, built without threads. The offsets are those of its own headers, on 64-bit machines.
local xperf = require("xperf")

-- The top frame in executor_globals, and the file in a function that is PHP code.
local LAYOUTS = {
  ["8.1"] = { top_frame = 488, file = 144 }, ["8.2"] = { top_frame = 488, file = 152 },
  ["8.3"] = { top_frame = 488, file = 144 }, ["8.4"] = { top_frame = 488, file = 168 },
  ["8.5"] = { top_frame = 512, file = 168 },
}
local FRAME = { instruction = 0, func = 24, call_info = 40, previous = 48 }
local FUNCTION = { type = 0, name = 8, class = 16 }
local CLASS_NAME, TEXT_TYPE, TEXT_LENGTH, TEXT, INSTRUCTION_LINE = 8, 4, 16, 24, 24
local INTERNAL_FUNCTION, IS_STRING = 1, 6
local CALLED_FROM_C = 0x20000

---Adds a string as a field, which is empty for a null pointer.
---@param w xperf.Walk
---@param text xperf.WalkValue
local function add_text(w, text)
  w:when(text, "==", 0, function() w:bytes(0, 0) end, function() w:counted(text, TEXT_LENGTH, TEXT) end)
end

---Adds the fields of the place that a frame has got to, unless it is a built-in function's.
---@param w xperf.Walk
---@param frame xperf.WalkValue
---@param file_at integer
local function add_place(w, frame, file_at)
  local func = w:try_read(frame + FRAME.func)
  w:when(w:try_read(func + FUNCTION.type, 1), ">", INTERNAL_FUNCTION, function()
    local file = w:read(func + file_at)
    w:when(w:masked(w:read(file + TEXT_TYPE, 1), 15), "~=", IS_STRING, function() w:fail() end)
    add_text(w, file)
    w:number(w:try_read(w:read(frame + FRAME.instruction) + INSTRUCTION_LINE, 4))
  end)
end

---A built-in function has the line that called it.
---@param w xperf.Walk
---@param frame xperf.WalkValue
---@param func xperf.WalkValue
---@param file_at integer
local function add_frame(w, frame, func, file_at)
  local class = w:read(func + FUNCTION.class)
  add_text(w, w:read(func + FUNCTION.name))
  w:when(class, "==", 0, function() w:bytes(0, 0) end, function() add_text(w, w:read(class + CLASS_NAME)) end)
  w:when(w:read(func + FUNCTION.type, 1), "==", INTERNAL_FUNCTION, function()
    add_place(w, w:read(frame + FRAME.previous), file_at)
    w:frame()
    w:called_by_evaluator()
  end, function()
    add_place(w, frame, file_at)
    w:frame()
    w:when(w:masked(w:read(frame + FRAME.call_info, 4), CALLED_FROM_C), "~=", 0, function() w:run_in_evaluator() end)
  end)
end

return xperf.runtime {
  about = "PHP 8.1 to 8.5, without threads",
  exports = "zend_execute_ex",
  describe = function(binary)
    local BANNER = "X-Powered-By: PHP/"
    local banner = binary:find(BANNER)
    local version = banner and (binary:bytes(banner + #BANNER, 4) or ""):match("^%d+%.%d+")
    if not binary:symbol("executor_globals") then return nil, "runtimes/php.lua cannot read PHP built with threads" end
    local at = LAYOUTS[version]
    if not at then return nil, "runtimes/php.lua does not know PHP " .. (version or "of this version") end
    return {
      evaluators = { "execute_ex" },
      walk = function(w)
        w:each(w:read(w:symbol("executor_globals") + at.top_frame), FRAME.previous, function(frame)
          local func = w:read(frame + FRAME.func)
          w:when(func, "~=", 0, function() add_frame(w, frame, func, at.file) end)
        end)
      end,
      name = function(name, class, file, line)
        if name == "" then return file and "{main}", file, line end
        return class ~= "" and class:match("^%Z*") .. "::" .. name or name, file, line
      end,
    }
  end,
}
