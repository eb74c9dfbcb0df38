import os
import signal
import subprocess
import sys
import time
from pathlib import Path


class Busy(Exception):
    transient = True


def work(request, progress):
    behaviour, folder = request["behaviour"], Path(request["folder"])
    pids = [os.getpid()]
    if behaviour in ("hang", "crash", "orphan"):
        sleep = [sys.executable, "-c", "import time; time.sleep(600)"]
        pids.append(subprocess.Popen(sleep).pid)
    with (folder / "started.log").open("a") as log:
        log.write(f"{request['check']} {' '.join(map(str, pids))}\n")
    while request["wait_for"] and not (folder / request["wait_for"]).exists():
        time.sleep(0.05)
    if behaviour == "hang":
        time.sleep(600)
    if behaviour == "crash":
        os.kill(os.getpid(), signal.SIGKILL)
    if behaviour == "exit":
        os._exit(0)
    if behaviour == "raise":
        raise RuntimeError("the model folder is empty")
    if behaviour == "busy once" and not (folder / "was-busy").exists():
        (folder / "was-busy").touch()
        raise Busy("the endpoint is busy.")
    if behaviour == "leak":
        progress(f"using {os.environ['KEY']}")
        raise RuntimeError(f"401 for {os.environ['KEY']}")
    if behaviour == "variables":
        return {"variables": dict(os.environ)}
    return None if behaviour == "nothing" else {"hits": sum(request["outcomes"])}
