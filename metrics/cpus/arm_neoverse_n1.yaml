# Neoverse N1 counts stalled cycles, not slots, so it has only the two shares of stalls.
# Source of the events: xinydev/telemetry-solution, neoverse-v2.json, whose Cycle_Accounting group uses the same ones.
pipeline_slots:
  about: Cycles, each taken as one slot
  formula: clock
  events:
    clock: cpu_cycles
  examples: { clock: 7, expect: 7 }

frontend_slots:
  about: Cycles in which the front end supplied nothing
  formula: front
  events:
    front: stall_frontend
  examples: { front: 7, expect: 7 }

backend_slots:
  about: Cycles in which the back end took nothing
  formula: back
  events:
    back: stall_backend
  examples: { back: 7, expect: 7 }
