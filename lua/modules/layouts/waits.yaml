about: Wall-clock time by the program's own function and what it waited for, with idle threads set apart (record --wall)
group_by: [sym, state, wait]
stacks: { transform: own-code }
columns:
  - overhead
  - { name: time, title: Time, formula: period, format: duration }
  - { name: tid.distinct, title: Threads }
  - { name: samples, hidden: true }
  - { name: period, hidden: true }
graph: true
sections:
  - name: busy
    title: Running, or held up
    where: { wait: ["!condition", "!poll", "!accept", "!signal", "!event_read", "!thread", "!child"] }
  - name: idle
    title: Idle, or waiting for other threads and processes
    where: { wait: [condition, poll, accept, signal, event_read, thread, child] }
