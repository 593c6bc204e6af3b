"""Parses and compiles Python's own library: for some seconds, or a fixed part of it, timed."""
import ast
import itertools
import pathlib
import sys
import time

sources = [path.read_bytes() for path in sorted(pathlib.Path(ast.__file__).parent.glob("*.py"))]
fixed = sys.argv[1] == "fixed"
started = time.monotonic()
for source in sources[:60] if fixed else itertools.cycle(sources):
    compile(ast.parse(source), "source", "exec")
    if not fixed and time.monotonic() - started > float(sys.argv[1]):
        break
print(time.monotonic() - started)
