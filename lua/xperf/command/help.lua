---`--help`, from a command's option table.
local options = require("xperf.command.options")

local help = {}

local FLAG_WIDTH, PAGE_WIDTH = 30, 100

---"-i, --input FILE"
---@param option xperf.Option
---@return string
function help.synopsis(option)
  local value = option.value and (option.bare ~= nil and "[=%s]" or " %s"):format(option.value) or ""
  return ("%s--%s%s"):format(option.short and "-" .. option.short .. ", " or "", option.name, value)
end

---@param option xperf.Option
---@return string
function help.description(option)
  local choices = option.choices and ": " .. table.concat(option.choices, ", ") or ""
  local default = option.default
  local shown = type(default) == "string" or type(default) == "number"
  return option.about .. choices .. (shown and (" (default %s)"):format(default) or "")
end

---@param option xperf.Option
---@param lines string[]
local function add_option(option, lines)
  local line = (option.short and "  " or "      ") .. help.synopsis(option)
  if #line >= FLAG_WIDTH then lines[#lines + 1], line = line, "" end
  for word in help.description(option):gmatch("%S+") do
    if #line + #word >= PAGE_WIDTH then lines[#lines + 1], line = line, "" end
    line = line .. (" "):rep(FLAG_WIDTH - #line) .. " " .. word
  end
  lines[#lines + 1] = line
end

---@param name string What follows "xperf" on the command line.
---@param command xperf.Command|{about: string, usage: string[], options: table}
---@return string
function help.text(name, command)
  local lines = { command.about, "" }
  for i, usage in ipairs(command.usage) do
    lines[#lines + 1] = ("%s xperf %s %s"):format(i == 1 and "Usage:" or "      ", name, usage)
  end
  lines[#lines + 1] = "\nOptions:"
  for _, option in ipairs(options.all(command)) do add_option(option, lines) end
  if command.examples then lines[#lines + 1] = "\nExamples:\n  " .. table.concat(command.examples, "\n  ") end
  return table.concat(lines, "\n") .. "\n"
end

return help
