about: What the thread waited for in a recording of --wall, such as a lock, a sleep or a read from a socket
title: Wait
from: field
argument: wait
optional: true
