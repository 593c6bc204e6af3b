-- Made-up recordings of a small real program, to compare.
local perfdata = require("support.perfdata")
local support = require("support")
local symbols = require("support.symbols")

local diffs = {}

local programs = {}

-- A program with these one-letter functions, in this order. Each has 100 bytes on a line of `NAME.c`.
function diffs.program(name, letters)
  letters = letters or "PQRST"
  if not programs[name .. letters] then
    local source = letters:gsub(".", 'void %0(void) { __asm__(".fill 100,1,0"); }\n') .. "int main(void) {}\n"
    local path = symbols.build({ ["code.c"] = source }, "gcc -g -no-pie code.c -o " .. name) .. "/" .. name
    programs[name .. letters] = { path = path, name = name, at = symbols.listed(path), mapping = symbols.mapping(path) }
  end
  return programs[name .. letters]
end

-- `counts` are samples by function. Options: program, period (1000), events, stack (callers, innermost first).
function diffs.recording(counts, options)
  options = options or {}
  local program = options.program or diffs.program("app")
  local writer = perfdata.open(support.path("perf.data"), {
    events = options.events, sample = options.stack and "ip tid time period callchain" or nil,
    { "comm", comm = program.name }, program.mapping,
  })
  for event = 1, options.events and #options.events or 1 do
    for _, name in ipairs(require("xperf.module.schema").keys(counts)) do
      local chain = { "user", program.at[name].address + 8 }
      for i, caller in ipairs(options.stack or {}) do chain[i + 2] = program.at[caller].address + 8 end
      for _ = 1, counts[name] do
        writer:sample({ ip = chain[2], period = options.period or 1000, event = event, callchain = chain })
      end
    end
  end
  return writer:close()
end

-- A sample for each { a, b }, with the branches (oldest first) Q+16>P+16:5, P+64>P+32:a, P+64>Q+32:4, Q+48>P+16:b.
function diffs.branches(cycles, program)
  program = program or diffs.program("app")
  local P, Q = program.at.P.address, program.at.Q.address
  local description = {
    events = { { name = "cycles", branch = "any" } }, sample = "ip tid time period branches",
    { "comm", comm = "app" }, program.mapping,
  }
  for i, pair in ipairs(cycles) do
    description[i + 2] = { "sample", ip = P + 16, period = 1000, branches = {
      { from = Q + (pair.last or 48), to = P + 16, cycles = pair[2] }, { from = P + 64, to = Q + 32, cycles = 4 },
      { from = P + 64, to = P + 32, cycles = pair[1] }, { from = Q + 16, to = P + 16, cycles = 5 },
    } }
  end
  return perfdata.write(support.path("perf.data"), description)
end

diffs.BEFORE = { { 10, 7 }, { 12, 7 }, { 14, 8 }, { 21, 8 } }
diffs.AFTER = { { 11, 3 }, { 16, 3 }, { 22, 3 }, { 41, 3 } }

return diffs
