about: The process's id
title: Tgid
from: thread
field: pid
format: id
perf: { from: leader, title: "Tgid:Command" }
