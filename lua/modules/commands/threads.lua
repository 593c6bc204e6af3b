-- A recording of `wall` ends with a sample of each thread that still waits, so a very short one is a snapshot.
local xperf = require("xperf")

local COLUMNS = {
  { name = "threads", format = "count" }, "state", "wait", "object", { name = "sym", title = "function" }, "comm",
  { name = "tids", hidden = true }, { name = "stack", nested = true },
}
local MOST_IDS_SHOWN = 16

---What a thread waits on, where that has a name.
---@param s xperf.Sample
---@return string
local function object_of(s)
  if s.addr.number == 0 then return "" end
  local name = s.addr_sym.known and s.addr_sym.name or s.fields.wait == "lock" and s.addr.hex or ""
  return s.fields.holder > 0 and ("%s, held by %d"):format(name, s.fields.holder) or name
end

---@param s xperf.Sample
---@return table row
local function row_of(s)
  local names = {}
  for _, frame in ipairs(s.stack) do
    for _, call in ipairs(frame.inlines) do names[#names + 1] = tostring(call.sym) end
  end
  names[#names + 1] = s.stack.cut and "[cut]" or nil
  return {
    state = s.fields.state, wait = s.fields.wait, object = object_of(s), sym = xperf.own_function(s.stack),
    comm = s.comm, stack = names, threads = 0, ids = {},
  }
end

---A thread that is not waiting at the end is shown where it was last seen running.
---@param samples fun(): xperf.Sample?
---@return table[] rows
local function group_alike(samples)
  local last, rows, row_by_likeness = {}, {}, {}
  for s in samples do
    local is_waiting = s.fields.finished == 0 and s.fields.state ~= "running"
    local is_unsampled = s.fields.length == 0 and s.sym.name == "[unsampled]"
    if is_waiting or s.fields.state == "running" and not is_unsampled and not (last[s.tid] or {}).waits
      or not last[s.tid] then
      last[s.tid] = { row = row_of(s), waits = is_waiting }
    end
  end
  for tid, seen in pairs(last) do
    local likeness = table.concat({ seen.row.state, seen.row.object, table.concat(seen.row.stack, "\n") }, "\n")
    local row = row_by_likeness[likeness] or seen.row
    if row == seen.row then row_by_likeness[likeness], rows[#rows + 1] = row, row end
    if row.comm ~= seen.row.comm then row.comm = "*" end
    row.threads = row.threads + 1
    table.insert(row.ids, tid)
  end
  for _, row in ipairs(rows) do
    table.sort(row.ids)
    row.tids = table.concat(row.ids, " ")
  end
  return rows
end

---@param row table
---@param out xperf.Output
local function write_stack(row, out)
  local ids = row.threads > MOST_IDS_SHOWN and row.tids:match(("%d+ "):rep(MOST_IDS_SHOWN)) .. "..." or row.tids
  out:write("    thread", row.threads > 1 and "s " or " ", ids, "\n")
  for _, name in ipairs(row.stack) do out:write("        ", xperf.shown(name), "\n") end
  out:write("\n")
end

return xperf.command {
  about = "Show each thread's state, stack and what it waits for, without stopping it",
  usage = "[OPTIONS] -p PID",
  options = {
    { name = "pid", short = "p", value = "PID,...", list = true, type = "count", about = "The processes to look at" },
    { name = "tree", about = "Also their descendants" },
  },
  examples = { "xperf threads -p 1234", "xperf threads -p 1234 --tree --format json" },
  run = function(options, arguments)
    if not options.pid or arguments[1] then xperf.fail("name the process with -p, as in 'xperf threads -p 1234'") end
    local samples, notes = xperf.live_samples { event = "wall", pid = options.pid, tree = options.tree,
      duration = "40ms" }
    local rows = group_alike(samples)
    local kept_notes = {}
    for _, note in ipairs(notes) do
      if note.kind ~= "restricted" then table.insert(kept_notes, note) end -- those are about times
    end
    local shown = xperf.table { name = "threads", columns = COLUMNS, rows = rows, detail = write_stack,
      notes = kept_notes }
    xperf.write({ shown:sort("threads", function(row) return row.ids[1] end) })
  end,
}
