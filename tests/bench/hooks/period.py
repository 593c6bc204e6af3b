"""Period by command and symbol."""
import collections

periods = collections.defaultdict(int)


def process_event(event):
    periods[event["comm"], event.get("symbol", "[unknown]")] += event["sample"]["period"]


def trace_end():
    for (comm, symbol), period in periods.items():
        print(period, comm, symbol)
