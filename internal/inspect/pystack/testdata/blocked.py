"""Blocks two threads until stdin closes, and prints their stacks as Python sees them."""

import ctypes
import json
import os
import sys
import threading
import time
import traceback


def block(*_):
    os.read(0, 1)


class Blocker:
    def __init__(self, now):
        if now:
            block(
                "a call",
                "of several lines",
            )


def généré():
    # The loop lets the interpreter specialize the call, which adds a shim frame.
    for i in range(200):
        yield Blocker(i == 199)


def 呼ぶ(then):
    return sorted([0], key=lambda _: then())


def 𠀀(depth, then):
    if depth:
        return 𠀀(depth - 1, then)
    return 呼ぶ(then)


class Name(str):
    pass


# Steps back and forth that are too long for one entry of a line table.
FAR = "def far(then):\n" + "\n" * 5000 + " x = " + "id(0) + " * 80 + "0\n then(" + "\n" * 300 + "x)"
exec(compile(FAR, "far.py", "exec"))
far.__code__ = far.__code__.replace(co_name=Name("distant"))


def stack(thread):
    while True:
        time.sleep(0.01)
        frame = sys._current_frames()[thread.ident]
        if frame.f_code is block.__code__ and frame.f_lineno > block.__code__.co_firstlineno:
            return [
                {"Function": f.f_code.co_name, "File": utf8(f.f_code.co_filename), "Line": line}
                for f, line in traceback.walk_stack(frame)
            ]


def utf8(path):
    return os.fsencode(path).decode()


def report():
    runtime = ctypes.c_char.in_dll(ctypes.pythonapi, "_PyRuntime")
    facts = {
        "Runtime": ctypes.addressof(runtime),
        "Version": {"Major": sys.version_info[0], "Minor": sys.version_info[1]},
        "Main": stack(threading.main_thread()),
        "Second": stack(second),
        "SecondID": second.native_id,
    }
    print(json.dumps(facts), flush=True)
    block()  # so that the list of threads stays as it is


second = threading.Thread(target=𠀀, args=(250, block), daemon=True)
second.start()
threading.Thread(target=report, daemon=True).start()
𠀀(2, lambda: far(lambda _: list(généré())))
