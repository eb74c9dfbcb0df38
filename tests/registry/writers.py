"""Writers in processes of their own, forked from this warm one, for test_durability."""

import os
import random
import resource
import signal
import sys
import time
import traceback
from pathlib import Path

from tests.registry.scenes import made, run
from trigpoint.core.errors import TrigpointError
from trigpoint.registry.store import Registry

KILLS_PER_REGISTRY = 20


def forked(work, *arguments):
    if child := os.fork():
        return child
    try:
        work(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def write_until_killed(registry, pipe):
    while True:
        record = run(registry, window=f"w{os.getpid() % 3}", files={"outcomes": os.urandom(64)})
        os.write(pipe, f"{record.id}\n".encode())


def kills(folder, count):
    """Each kill falls at a random moment within about two writes. Some fall while a registry is being made."""
    draw, warm = random.Random(0), Registry(folder / "warm")
    run(warm)
    total = 0
    for number in range(count // KILLS_PER_REGISTRY):
        began = time.monotonic()
        run(warm)
        span, registry, acknowledged = 2 * (time.monotonic() - began), Registry(folder / str(number)), set()
        for _ in range(KILLS_PER_REGISTRY):
            reading, writing = os.pipe()
            child = forked(write_until_killed, registry, writing)
            os.close(writing)
            time.sleep(draw.uniform(0, span))
            os.kill(child, signal.SIGKILL)
            assert os.WIFSIGNALED(os.waitpid(child, 0)[1]), "the writer failed by itself"
            with os.fdopen(reading) as pipe:
                acknowledged |= set(pipe.read().split())
            if registry.exists:
                assert (found := registry.verify()).ok, found.problem
            assert acknowledged <= {entry.id for entry in registry.history()}
        run(registry)
        assert (found := registry.verify()).ok and not found.notes, found
        total += len(acknowledged)
    assert total, "no write was ever finished"
    print(f"{count} kills, {total} records acknowledged")


def crowd(folder, count):
    children = [forked(lambda: os.write(1, f"{run(Registry(folder)).id}\n".encode())) for _ in range(count)]
    assert [os.waitpid(child, 0)[1] for child in children] == [0] * count


def limited(folder, size):
    """No file may grow past `size` bytes."""
    record, contents = made()
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    try:
        Registry(folder).add_record(record, contents)
    except TrigpointError as error:
        print(record.id, error)


if __name__ == "__main__":
    {"kills": kills, "crowd": crowd, "limited": limited}[sys.argv[1]](Path(sys.argv[2]), int(sys.argv[3]))
