about: What held the memory access up
title: Blocked
from: access
field: blocked
