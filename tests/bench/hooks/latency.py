"""Calls by system call and power of two of their latency."""
import collections

entered = {}
calls = collections.defaultdict(int)


def raw_syscalls__sys_enter(name, context, cpu, seconds, nanoseconds, tid, comm, callchain, number, arguments):
    entered[tid] = seconds * 1000000000 + nanoseconds


def raw_syscalls__sys_exit(name, context, cpu, seconds, nanoseconds, tid, comm, callchain, number, result):
    since = entered.pop(tid, None)
    if since is not None:
        calls[number, (seconds * 1000000000 + nanoseconds - since).bit_length()] += 1


def trace_end():
    for (number, bucket), count in calls.items():
        print(count, number, bucket)
