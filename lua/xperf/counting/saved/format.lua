---How perf.data holds counts.
local format = {}

---Kinds of update to an event. perf skips `own`, which is a length and then words between NULs: the kind of entry, and
---its fields. `metric` has a word of -M, `cgroup` a cgroup of the inputs, and `param` and `constant` a name and a
---number. `interval` and `whole` have an input's reading for the next such round: its identity, cgroup, place ("cpu N"
---or "thread INDEX"), value, whether it is in the total, and the reason for having no value.
format.UPDATE = { unit = 0, scale = 1, cpus = 3, own = 0x78706572 }
format.LONGEST_ENTRY = 60000
format.CONFIG = { scope = 0, interval = 1, scale = 2, cache_level = 3 }
format.ROUND = { interval = 0, final = 1 }

---The numbers of the scopes that every perf agrees on.
format.SCOPES = { cpu = 0, global = 1, socket = 2, die = 3 }

---A section that perf skips, with what its format has no place for: the scope; for each event, a list of names and
---values; and the process of each thread.
format.OWN_FEATURE = 200
format.OWN_TEXTS = { "name", "base", "qualified", "pmu", "modifiers", "cgroup", "filter", "withheld" }
format.OWN_FLAGS = { "expanded", "hybrid", "core", "per_pkg", "snapshot", "restricted", "dropped" }

format.NO_CPU = 2 ^ 32 - 1
format.COMM_SIZE = 16

return format
