---Words such as `record` after `stat`, which have flags of their own.
local fail = require("xperf.fail")
local options = require("xperf.command.options")

---Parses the rest of a command line for its subcommand. As in perf, flags may also stand before the subcommand's name.
---@param command xperf.Command
---@param own xperf.Command The subcommand.
---@param name string Both names, for messages.
---@param before table<string, any> What the flags before it gave.
---@param arguments string[] What follows it.
---@return table<string, any> values
---@return string[] words
return function(command, own, name, before, arguments)
  local values, words = options.parse(own, arguments)
  local defaults, taken = options.parse(command, {}), {}
  for _, option in ipairs(options.all(own)) do taken[options.key_of(option)] = true end
  for key, value in pairs(before) do
    if value ~= defaults[key] then
      local flag = "--" .. key:gsub("_", "-")
      if not taken[key] then fail("%s is not for '%s'", flag, name) end
      if values[key] ~= defaults[key] then fail("%s is given twice", flag) end
      values[key] = value
    end
  end
  return values, words
end
