about: The thread's id and name, as in perf
title: Pid:Command
from: thread
