"""Works under some frames, and prints its own seconds or its profiler's CPU time: own|profiler DEPTH ROUNDS."""
import json
import os
import sys
import time


def work(rounds):
    for _ in range(rounds):
        json.loads(json.dumps(sorted(range(300), key=lambda number: -number)))


def descend(depth, rounds):
    return descend(depth - 1, rounds) if depth > 3 else work(rounds)


PROCESS_CPU_CLOCK = 2
clock = time.CLOCK_MONOTONIC if sys.argv[1] == "own" else ~os.getppid() << 3 | PROCESS_CPU_CLOCK
started = time.clock_gettime(clock)
descend(int(sys.argv[2]), int(sys.argv[3]))
print(time.clock_gettime(clock) - started, flush=True)
