local xperf = require("xperf")

local function bar(share)
  return share and ("#"):rep(math.floor(share / 5 + 0.5))
end

return xperf.layout {
  about = "One page for a performance review",
  order_by = "-overhead",
  sections = {
    {
      name = "activities",
      title = "Activities",
      group_by = { "activity" },
      columns = { "overhead", { name = "bar", title = "Share", formula = "overhead", format = "text", render = bar } },
    },
    {
      name = "functions",
      title = "Functions over 2%",
      group_by = { "area", "sym" },
      columns = { "overhead", "samples" },
      filter = function(row) return row.overhead > 2 end,
      limit = 10,
    },
  },
}
