-- Cache lines that threads fight over. A load that finds its line modified in another core's cache is a HITM, and the
-- stores to that line are its cause.
local xperf = require("xperf")

local LINE_SIZE = 64
local MOST_LINES = 100
-- Memory that is its process's own. The same address in another process is another line.
local PRIVATE = { ["[heap]"] = true, ["[stack]"] = true, anon = true, ["[unknown]"] = true }
local LINE = { "line", "process" }

---@param address xperf.Exact
---@return integer
local function offset_of(address)
  return tonumber(address.hex:match("%x?%x$"), 16) % LINE_SIZE
end

---@param address xperf.Exact
---@return string
local function line_of(address)
  local digits = ("0" .. address.hex:sub(3)):gsub("..$", function(last)
    return ("%02x"):format(tonumber(last, 16) - offset_of(address))
  end)
  return "0x" .. digits:gsub("^0+(.)", "%1")
end

---A function that gives 1 for the labels that match a pattern, and 0 for others.
---@param ... string Any one of them.
---@return fun(label: string): integer
local function flag(...)
  local patterns = { ... }
  return function(label)
    for _, pattern in ipairs(patterns) do
      if label:find(pattern) then return 1 end
    end
    return 0
  end
end

---@param sampled xperf.Table
---@return xperf.Table # With each access's line, and its counts by kind.
local function classified(sampled)
  return sampled
    :add({ name = "line", title = "Cache Line", from = "virt_daddr", map = line_of })
    :add({ name = "offset", title = "Offset", from = "virt_daddr", map = offset_of, format = "id" })
    :add({ name = "process", title = "Process", format = "id", value = function(row)
      local is_kernel = #row.virt_daddr > #"0x00ffffffffffff"
      local is_private = PRIVATE[row.dso_daddr] or row.dso_daddr:find("^%[anon:")
      return is_private and not is_kernel and row.tgid or "any"
    end })
    :add({ name = "is_load", from = "op", map = flag("LOAD") })
    :add({ name = "is_store", from = "op", map = flag("STORE") })
    :add({ name = "is_hitm", from = "snoop", map = flag("HitM", "Peer") }) -- Arm reports no more than the latter
    :add({ name = "is_remote", from = "mem", map = flag("Remote") })
    :add({ name = "loads", formula = "samples * is_load" })
    :add({ name = "stores", formula = "samples * is_store" })
    :add({ name = "hitm", formula = "loads * is_hitm" })
    :add({ name = "remote_hitm", formula = "hitm * is_remote" })
    :add({ name = "hitm_cycles", formula = "cycles * is_load * is_hitm" })
    :filter(function(row) return row.line ~= "0x0" end) -- where the hardware gave no address
end

local MEASURES = {
  { name = "hitm", title = "HITM", format = "count" }, { name = "remote_hitm", title = "Remote", format = "count" },
  { name = "loads", title = "Loads", format = "count" }, { name = "stores", title = "Stores", format = "count" },
  { name = "hitm_cycles" }, { name = "threads", title = "Threads", from = "tid", combine = "distinct" },
}

---@param accesses xperf.Table
---@param keys string[]
---@param per? string[] What the share of HITMs is among.
---@return xperf.Table
local function summed(accesses, keys, per)
  return accesses:group(keys, MEASURES)
    :add({ name = "share", title = "HITM Share", share_of = "hitm", per = per, format = "percent" })
    :add({ name = "latency", title = "HITM Cycles", formula = "hitm_cycles / max(hitm, 1)", format = "count" })
end

---@param tables xperf.Table[]
---@return xperf.Table[]
local function combine(tables)
  if not tables[1] then return {} end
  local accesses = classified(tables[1])
  local lines = summed(accesses, LINE):filter("hitm > 0"):sort("-hitm", "-stores", "line", "process"):limit(MOST_LINES)
  local rank = 0
  lines = lines:add({ name = "rank", title = "Rank", format = "id", value = function()
    rank = rank + 1
    return rank
  end })

  local keys = { "rank", "line", "offset", "symbol_daddr", "symoff", "srcline", "dso" }
  local contended = accesses:join(lines:select("line", "process", "rank"), { on = LINE, keep = "both" })
  local places = summed(contended, keys, { "rank" }):sort("rank", "offset", "-hitm", "-stores", "symoff")
    :select("rank", "line", "offset", "share", "hitm", "remote_hitm", "loads", "stores", "latency", "threads",
      "symbol_daddr", "symoff", "srcline", "dso")
  lines = lines
    :select("rank", "line", "process", "share", "hitm", "remote_hitm", "loads", "stores", "latency", "threads")
  lines.name, lines.title = "lines", "Contended cache lines"
  places.name, places.title = "offsets", "What touches each line, by offset"
  if lines.count == 0 then
    lines.notes = { { kind = "empty", message = "no sampled load was a HITM, so no cache line is contended" } }
  end
  return { lines, places }
end

return xperf.layout {
  about = "Cache lines that threads fight over, with their offsets and code (record loads and stores with -d -W)",
  group_by = {
    "event", "tgid", "tid", "virt_daddr", "symbol_daddr", "dso_daddr", "op", "snoop", "mem", "symoff", "srcline", "dso",
  },
  columns = { "samples", { name = "cycles", formula = "weight1.sum" } },
  combine = combine,
}
