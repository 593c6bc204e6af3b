about: Wall-clock time by the program's own function and what it waited for; the default of diff for record --wall
group_by: [sym, state, wait]
stacks: { transform: own-code }
columns: [overhead]
