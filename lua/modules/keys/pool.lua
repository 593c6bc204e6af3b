local xperf = require("xperf")

return xperf.sort_key {
  about = "The thread's name without its numbers, so that worker-1 and worker-2 are one pool",
  title = "Pool",
  from = "comm",
  ---@param name string
  value = function(name)
    -- kworker/3:1-events, pool-2-thread-7, GC Thread#0 and http-nio-80-exec-4 all number themselves.
    local pool = name:gsub("^kworker/.*", "kworker"):gsub("[%s#:/_.-]%d+%f[^%w]", ""):gsub("[%d%s#:/_.-]+$", "")
    return pool ~= "" and pool or name
  end,
}
