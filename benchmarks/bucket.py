"""A registry in a bucket at 2,000 and 10,000 records: the requests of an append, and a run with an empty cache.

    python -m benchmarks.bucket FOLDER [SIZE ...]

It starts the tests' SeaweedFS on loopback. Ten models share the records, each a copy of one real fairlearn record
that is cut down to one metric. The baseline and the timed runs are whole.
"""

import json
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import time
import uuid
from collections import Counter
from pathlib import Path

from tests.store_proxy import Proxy, proxy_to
from tests.stores import S3Server, serving_s3
from trigpoint.core.record import Record, RunStart
from trigpoint.core.shape import canonical, digest
from trigpoint.registry.copying import copy_registry
from trigpoint.registry.log.bodies import RunStartedBody
from trigpoint.registry.moving import restore_registry
from trigpoint.registry.storage.bucket.cache import Cache
from trigpoint.registry.store import Registry
from trigpoint.registry.transfer import Snapshot, catch_up

MODELS = ["loan-screen", *(f"model-{number}" for number in range(1, 10))]
ONE_BY_ONE = 450
"""The last runs, which get a commit for each event, so that the listing that finds the end of the log is long."""
APPENDS, TURNS = 16, 3
ID = "f" * 32
CHECK = {"tool": "fairlearn", "data": "rows.csv", "label": "label", "prediction": "predicted", "sensitive": ["group"]}
CHECK["rationale"] = "A benchmark."
RULE = {"check": "lending", "metric": "accuracy", "floor": 0.5, "action": "block-release"}
PLAN = {"model": {"id": MODELS[0], "revision": "v0"}, "checks": {"lending": CHECK}, "policy": [RULE]}


def command_run(folder: Path, registry: object, *flags: str) -> tuple[float, float]:
    """The seconds and the processor seconds of a whole `trigpoint run`, of a new revision."""
    revision = uuid.uuid4().hex
    draw = random.Random(revision)
    rows = [f"{row % 2},{row % 2 ^ (draw.random() < 0.1)},{'ABC'[row % 3]}\n" for row in range(2000)]
    (folder / "rows.csv").write_text("label,predicted,group\n" + "".join(rows))
    arguments = ["run", "--direct", "--revision", revision, "--registry", str(registry), *flags]
    began, used = time.perf_counter(), children_seconds()
    done = subprocess.run([sys.executable, "-m", "trigpoint", *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return time.perf_counter() - began, children_seconds() - used


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def stamped(template: bytes, number: int) -> bytes:
    model = MODELS[number % len(MODELS)]
    fields = {ID: uuid.uuid4().hex, "<model>": model, "<revision>": f"r{number}", "<window>": f"w{number:05}"}
    for mark, text in fields.items():
        template = template.replace(mark.encode(), text.encode())
    return template


def template_of(record: Record) -> bytes:
    document = record.to_json() | {"id": ID, "window": "<window>", "as_baseline": False}
    document["measurements"] = [each for each in document["measurements"] if each["metric"] == "accuracy"]
    return canonical(document | {"model": document["model"] | {"id": "<model>", "revision": "<revision>"}})


def fill(registry: Registry, template: bytes, numbers: range, *, one_by_one: bool = False) -> None:
    commits: list[list[RunStart | bytes]] = []
    for number in numbers:
        content = stamped(template, number)
        # Some have no start, as imports do not, so that the log ends late in a folder of a thousand places.
        events = [content] if number < 60 else [RunStart.model_validate_json(content), content]
        if one_by_one:
            commits += [[event] for event in events]
        elif commits and len(commits[-1]) < 1000:
            commits[-1] += events
        else:
            commits.append(events)
    with registry.writing("run") as (log, key):
        for commit in commits:
            with log.appending(key) as appender:
                for event in commit:
                    if isinstance(event, RunStart):
                        appender.add(event.model.id, RunStartedBody(start=event), event.id)
                    else:
                        appender.add_record(event, imported=False, author="benchmark", key_id=key.key_id)


def traffic(proxy: Proxy, times: int = 1) -> str:
    counts = Counter(request.method for request in proxy.requests)
    kinds = ", ".join(f"{count / times:g} {method}" for method, count in sorted(counts.items()))
    size = sum(request.size for request in proxy.requests) / times
    return f"{len(proxy.requests) / times:g} requests ({kinds}), {size / 1000:,.0f} KB"


def warm_appends(url: str, template: bytes, proxy: Proxy) -> str:
    """A run's two writes, with one new artifact. Each write is a new client's, as a new command's would be."""
    baseline = Registry(url).baseline(MODELS[0])
    assert baseline
    proxy.requests.clear()
    for number in range(APPENDS):
        document = json.loads(stamped(template, number * len(MODELS)))
        outcomes = os.urandom(2048)
        document["checks"]["lending"]["artifacts"]["outcomes"] = {"sha256": digest(outcomes), "size": len(outcomes)}
        record = Record.model_validate(document)
        Registry(url).start_run(record)
        Registry(url).add_record(record, {digest(outcomes): outcomes})
    return traffic(proxy, APPENDS)


def measure(folder: Path, server: S3Server, local: Registry, url: str, template: bytes) -> None:
    def cold_run() -> tuple[float, float]:
        shutil.rmtree(Cache(url).folder, ignore_errors=True)
        return command_run(folder, url)

    turns = [(*cold_run(), *command_run(folder, local.path)) for _ in range(TURNS)]
    wall, cpu, folder_wall, folder_cpu = map(statistics.median, zip(*turns, strict=True))
    print(f"  run, empty cache: {wall:.1f} s against {folder_wall:.1f} s on a folder: {wall / folder_wall:.2f} times")
    print(f"    processor time: {cpu:.1f} s against {folder_cpu:.1f} s: {cpu / folder_cpu:.2f} times")
    shutil.rmtree(Cache(url).folder)
    with proxy_to(server.endpoint) as proxy:
        os.environ["AWS_ENDPOINT_URL"] = proxy.endpoint
        cold_run()
        print(f"  run, empty cache: {traffic(proxy)}")
        proxy.requests.clear()
        command_run(folder, url)
        print(f"  run, warm cache: {traffic(proxy)}")
        print(f"  warm append: {warm_appends(url, template, proxy)}", flush=True)
        shutil.rmtree(Cache(url).folder)
    os.environ["AWS_ENDPOINT_URL"] = server.endpoint


def main(folder: Path, sizes: list[int], server: S3Server) -> None:
    (folder / "trigpoint.yaml").write_text(json.dumps(PLAN))
    for size in sizes:
        local, url = Registry(folder / str(size)), server.url(uuid.uuid4().hex)
        command_run(folder, local.path, "--as-baseline", "Benchmark")
        template = template_of(local.find())
        copy_registry(local.path, Registry(url).path)
        restore_registry(Registry(url).path, Registry(url).path)  # both go on from here, each by itself
        last = range(max(size - ONE_BY_ONE, 1), size)
        fill(local, template, range(1, last.start))
        with local.reading() as log:
            catch_up(Registry(url).storage.uncached(), Snapshot.of(log, log.contents))
        fill(local, template, last)
        fill(Registry(url), template, last, one_by_one=True)
        print(f"{size:,} records of {len(template) / 1000:.0f} KB", flush=True)
        measure(folder, server, local, url, template)


if __name__ == "__main__":
    scratch = Path(sys.argv[1]).absolute()
    (scratch / "server").mkdir(parents=True)
    for name in [name for name in os.environ if name.startswith(("AWS_", "TRIGPOINT_SIGNING_KEY", "CI"))]:
        del os.environ[name]
    with serving_s3(scratch / "server") as started:
        os.environ.update(started.variables, TRIGPOINT_CONFIG=str(scratch / "config"))
        main(scratch, [int(size) for size in sys.argv[2:]] or [2_000, 10_000], started)
