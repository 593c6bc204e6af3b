---Makes up a recording of primes.c, for a kernel that forbids perf events: nm PROGRAM | generate.lua PROGRAM OUTPUT
local program, output = ...
local BASE, PERIOD = 0x10000000, 250000

local symbols = io.read("*a")
local writer = require("support.perfdata").open(output, { events = { { name = "cpu-clock", period = PERIOD } } })
writer:comm({ comm = "primes", exec = true }):mmap2({ start = BASE, size = 2 ^ 20, path = program })
for _, phase in ipairs({ { "sieve", 600 }, { "count_twins", 100 }, { "check_by_division", 300 } }) do
  local address = tonumber(symbols:match("(%x+) t " .. phase[1]), 16)
  for _ = 1, phase[2] do writer:sample({ ip = BASE + address, time = writer.time + PERIOD }) end
end
writer:close()
