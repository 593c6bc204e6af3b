# Spends CPU time in each kind of Python frame: kinds.py KIND.
import asyncio
import multiprocessing
import subprocess
import sys
import threading
import time
import zlib


def burn(seconds=0.06):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(500):
            pass


def in_thread():
    burn()


def in_child():
    burn()


def generator():
    yield burn()


async def coroutine():
    await asyncio.sleep(0)
    burn()


class Größe:
    def __init__(self):
        burn()


def 圧縮():
    end = time.thread_time() + 0.06
    while time.thread_time() < end:
        zlib.compress(bytes(range(256)) * 1000)


def recurse(depth):
    return recurse(depth - 1) if depth > 1 else burn()


def kinds():
    threads = [threading.Thread(target=in_thread) for _ in range(2)]
    threads.append(multiprocessing.get_context("fork").Process(target=in_child))
    for each in threads[::-1]:
        each.start()
    for each in threads:
        each.join()
    subprocess.run([sys.executable, __file__, "subprocess"], check=True)
    list(generator())
    asyncio.run(coroutine())
    Größe()
    圧縮()
    recurse(500)


# Each function takes the place in memory of the one before, and is called by one with its own number.
def churn(count):
    for number in range(count):
        scope = {}
        source = f"def inner_{number}():\n for _ in range(100): pass\ndef outer_{number}():\n inner_{number}()"
        exec(compile(source, f"file_{number}", "exec"), scope)
        scope[f"outer_{number}"]()
        scope.clear()


if sys.argv[1] == "subprocess":
    burn(0.15)
elif sys.argv[1] == "churn":
    churn(int(sys.argv[2]))
else:
    kinds()
