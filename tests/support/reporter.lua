-- A busted output handler: failures in full, skips with their reasons, slow files, then one line of counts.
return function()
  local busted = require("busted")
  local system = require("xperf.core.system")
  local handler = require("busted.outputHandlers.base")()
  local started

  busted.subscribe({ "file", "start" }, function()
    started = system.now()
    return nil, true
  end)
  busted.subscribe({ "file", "end" }, function(file)
    print(("%6.1fs  %s"):format((system.now() - started) / 1e9, file.name))
    io.stdout:flush()
    return nil, true
  end)
  -- busted's own handler expects skips only inside tests.
  for _, step in ipairs({ "before_each", "setup", "strict_setup", "lazy_setup" }) do
    busted.subscribe({ "pending", step }, function(_, block, reason)
      handler.pendingsCount = handler.pendingsCount + 1
      table.insert(handler.pendings, { name = handler.getFullName(block), message = reason })
      return nil, false
    end)
  end
  busted.subscribe({ "suite", "end" }, function()
    for _, skipped in ipairs(handler.pendings) do
      print(("skipped: %s (%s)"):format(skipped.name, tostring(skipped.message):gsub("^.-:%d+: ", "")))
    end
    for _, list in ipairs({ handler.failures, handler.errors }) do
      for _, failed in ipairs(list) do print(("\nFAILED: %s\n%s\n"):format(failed.name, failed.message)) end
    end
    print(("counts %d %d %d"):format(handler.successesCount, handler.failuresCount + handler.errorsCount,
      handler.pendingsCount))
    return nil, true
  end)
  return handler
end
