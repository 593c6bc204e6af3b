about: What the stack was doing, by its innermost function that a rule matches
from: stack
rules:
  - { match: ["*alloc*", "*free", "operator new*", "operator delete*"], value: allocating }
  - { match: ["*mutex*", "*futex*", "*spin_lock*"], value: locking }
  - { match: ["_dl_*"], value: loading }
  - { match: ["index_*"], value: indexing }
default: other work
