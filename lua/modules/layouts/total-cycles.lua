local xperf = require("xperf")

---@param frame? xperf.Frame
---@return number|xperf.Exact|nil offset In the symbol, or in the object if there is none.
local function offset_of(frame)
  return frame and (frame.sym_offset or frame.offset)
end

---@param frame? xperf.Frame
---@return string
local function position(frame)
  if not frame then return "?" end
  if frame.sym_offset then return frame.sym.name .. "+" .. frame.sym_offset end
  return type(frame.offset) == "number" and ("0x%x"):format(frame.offset) or frame.offset.hex
end

---@param block xperf.Block
---@return string
local function range(block)
  local first, last = block.first, block.last
  if last.file and (not first or first.file) then
    return ("[%s -> %s]"):format(first and first.srcline or "?", last.srcline)
  end
  return ("[%s -> %s]"):format(position(first), position(last))
end

---@param name string
---@param of fun(block: xperf.Block): any
---@param title? string Without one, the column is only for programs.
---@return table
local function block_column(name, of, title)
  return { name = name, title = title, hidden = not title, value = function(row) return of(row.keys.block) end }
end

return xperf.layout {
  about = "The blocks between branches, by the cycles spent in them (record with -b)",
  group_by = { "block" },
  columns = {
    { name = "cycles_pct", title = "Sampled Cycles%", formula = "overhead", format = "percent" },
    { name = "cycles", title = "Sampled Cycles", formula = "period", format = "short" },
    { name = "avg_cycles_pct", title = "Avg Cycles%", share_of = "avg_cycles" },
    { name = "avg_cycles", title = "Avg Cycles", formula = "floor(period / samples)", format = "count" },
    block_column("sym", function(block) return block.last.sym.name end),
    block_column("start", function(block) return offset_of(block.first) end),
    block_column("end", function(block) return offset_of(block.last) end),
    block_column("range", range, "[Program Block Range]"),
    block_column("dso", function(block) return block.last.dso.name end, "Shared Object"),
    { name = "block", hidden = true },
  },
  order_by = "-cycles",
}
