---Raises an error meant for the user: the cause, then the cure, with no source position of ours.
---@param format string
---@param ... any
---@return any never Lets `value or fail(...)` pass the type checker.
return function(format, ...)
  error(format:format(...), 0)
end
