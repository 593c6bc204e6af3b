-- `xperf weekly last.data this.data --format html -o week.html`: what costs most, and what got worse.
local xperf = require("xperf")

return xperf.command {
  about = "This week's costs, and the regressions since last week",
  usage = "[OPTIONS] LAST THIS",
  options = {
    repository = { default = ".", about = "Where the CODEOWNERS file is" },
    callers = { default = "malloc", about = "The function whose callers are listed" },
    top = { type = "count", short = "n", default = 10, about = "Rows in each table" },
  },
  run = function(options, arguments)
    local last, this = arguments[1], arguments[2]
    if not this or arguments[3] then xperf.fail("name last week's recording, and then this week's") end
    local function costs(title, key, stacks)
      return xperf.query(this, { title = title, group_by = key, stacks = stacks, limit = options.top })
    end
    xperf.write({
      costs("Cost by team", "owner=" .. options.repository),
      costs("Cost by library", "dso"),
      costs("Callers of " .. options.callers, "caller=" .. options.callers, { focus = options.callers }),
      xperf.diff(last, this, { title = "Regressions", group_by = "sym", filter = "change > 0", limit = options.top }),
    }, { title = "The week in performance" })
  end,
}
