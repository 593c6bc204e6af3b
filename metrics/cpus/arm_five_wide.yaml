# Neoverse N2 and N3 are narrower than V2 and V3.
# Source: the linux-kernel threads that add their metrics to tools/perf/pmu-events/arch/arm64.
pipeline_width:
  about: Slots in a cycle
  formula: 5
  examples: { expect: 5 }
