# What the kernel keeps in files about processes and cgroups. A cgroup is the one of -G, or else the target's own, and
# each of its inputs names version 2's file and then version 1's.
resident_memory:
  about: Memory that the target's processes hold; pages that they share count for each
  formula: kibibytes / 1024
  inputs:
    kibibytes: { file: "/proc/{pid}/status", field: VmRSS, kind: gauge }
  unit: MiB
  groups: [process]
  examples: { kibibytes: 2048, expect: 2 }

read_bytes:
  about: Bytes that read and its like returned, from files, pipes and the page cache
  formula: bytes
  inputs:
    bytes: { file: "/proc/{pid}/io", field: rchar }
  unit: B
  groups: [process]
  examples: { bytes: 4096, expect: 4096 }

written_bytes:
  about: Bytes that write and its like took
  formula: bytes
  inputs:
    bytes: { file: "/proc/{pid}/io", field: wchar }
  unit: B
  groups: [process]
  examples: { bytes: 4096, expect: 4096 }

storage_read_bytes:
  about: Bytes that had to be fetched from storage
  formula: bytes
  inputs:
    bytes: { file: "/proc/{pid}/io", field: read_bytes }
  unit: B
  groups: [process]
  examples: { bytes: 4096, expect: 4096 }

storage_written_bytes:
  about: Bytes that were, or will be, sent to storage
  formula: bytes
  inputs:
    bytes: { file: "/proc/{pid}/io", field: write_bytes }
  unit: B
  groups: [process]
  examples: { bytes: 4096, expect: 4096 }

cgroup_memory:
  about: Memory that is charged to the cgroup, with its page cache
  formula: bytes / 1048576
  inputs:
    bytes:
      - { file: "{cgroup:memory}/memory.current", kind: gauge }
      - { file: "{cgroup:memory}/memory.usage_in_bytes" }
  unit: MiB
  groups: [cgroup]
  examples: { bytes: 3145728, expect: 3 }

cgroup_anonymous_memory:
  about: The cgroup's heaps and stacks, which only swapping can reclaim
  formula: bytes / 1048576
  inputs:
    bytes:
      - { file: "{cgroup:memory}/memory.stat", field: anon, kind: gauge }
      - { file: "{cgroup:memory}/memory.stat", field: total_rss }
  unit: MiB
  groups: [cgroup]
  examples: { bytes: 3145728, expect: 3 }

cgroup_throttled_periods:
  about: Share of the scheduler's periods in which the cgroup used up its CPU quota
  formula: 100 * d_ratio(throttled, periods)
  inputs:
    throttled: { file: "{cgroup:cpu}/cpu.stat", field: nr_throttled }
    periods: { file: "{cgroup:cpu}/cpu.stat", field: nr_periods }
  unit: "%"
  range: { min: 0 } # a period and its throttling are counted at different moments
  warn: value > 5
  groups: [cgroup]
  examples:
    - { throttled: 5, periods: 20, expect: 25, warns: true }
    - { throttled: 0, periods: 0, expect: 0 }

cgroup_throttled_seconds:
  about: Time for which the cgroup was held back by its CPU quota, summed over CPUs
  formula: seconds
  inputs:
    seconds:
      - { file: "{cgroup:cpu}/cpu.stat", field: throttled_usec, scale: 1e-6 }
      - { file: "{cgroup:cpu}/cpu.stat", field: throttled_time, scale: 1e-9 }
  unit: s
  groups: [cgroup]
  examples: { seconds: 0.5, expect: 0.5 }

# Pressure is kept in version 2's hierarchy, also where the controllers are in version 1's. The kernel adds to it in
# steps, so a short interval can show a little over 100%.
cgroup_cpu_pressure:
  about: Share of the time in which some of the cgroup's tasks waited for a CPU
  formula: 100 * stalled_us / 1e6 / duration_time
  inputs:
    stalled_us: { file: "{cgroup:unified}/cpu.pressure", field: some total }
  unit: "%"
  range: { min: 0 }
  groups: [cgroup, pressure]
  examples: { stalled_us: 5e5, duration_time: 2, expect: 25 }

cgroup_memory_pressure:
  about: Share of the time in which some of the cgroup's tasks waited for memory
  formula: 100 * stalled_us / 1e6 / duration_time
  inputs:
    stalled_us: { file: "{cgroup:unified}/memory.pressure", field: some total }
  unit: "%"
  range: { min: 0 }
  groups: [cgroup, pressure]
  examples: { stalled_us: 5e5, duration_time: 2, expect: 25 }

cgroup_io_pressure:
  about: Share of the time in which some of the cgroup's tasks waited for I/O
  formula: 100 * stalled_us / 1e6 / duration_time
  inputs:
    stalled_us: { file: "{cgroup:unified}/io.pressure", field: some total }
  unit: "%"
  range: { min: 0 }
  groups: [cgroup, pressure]
  examples: { stalled_us: 5e5, duration_time: 2, expect: 25 }
