# Spends 20%, 30% and 50% of its CPU time in three functions: shares.py SECONDS [wait]. The last is called from C.
import sys
import time


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(500):
            sum_of_powers = 7 ** 40 + end ** 3  # the hot line


def small(unit):
    burn(2 * unit)


class Shape:
    def medium(self, unit):
        burn(3 * unit)


def large(unit):
    burn(5 * unit)


def main():
    for _ in range(10):
        unit = float(sys.argv[1]) / 100
        small(unit)
        Shape().medium(unit)
        sorted([unit], key=large)


print("ready", flush=True)
if sys.argv[2:]:
    input()
main()
