"""A seventh tool, found through its entry point, whose worker misbehaves on request. Its data is 0s and 1s."""

import os
from pathlib import Path
from typing import Annotated

import numpy as np

from trigpoint.adapters.interface import Adapter, Measured, MetricSpec, Prepared
from trigpoint.adapters.locks import Lock
from trigpoint.core import estimates
from trigpoint.core.errors import SettingError
from trigpoint.core.measurement import Subject
from trigpoint.core.outcomes import Series, Stratum
from trigpoint.core.record import Fingerprint
from trigpoint.core.settings import Expands, Role, Settings
from trigpoint.core.shape import Text, digest

WORKER = Path(__file__).with_name("probe_worker.py")
LOCK = "# trigpoint: name=probe package=probe python=>=3.11 imports=json\n"


class ProbeSettings(Settings):
    data: Annotated[str, Role.OPERATIONAL, Expands]
    served_as: Annotated[Text | None, Role.MODEL] = None
    prompt: Text | None = None
    behaviour: Annotated[str, Role.OPERATIONAL] = "ok"
    wait_for: Annotated[str | None, Role.OPERATIONAL] = None


class Probe(Adapter):
    name, summary, licence, homepage = "probe", "Counts ones.", "Apache-2.0", "https://example.org"
    settings = ProbeSettings

    def locks(self):
        return (Lock(LOCK + os.environ.get("PROBE_LOCK_SUFFIX", "")),)

    def metrics(self, settings, context):
        return {"accuracy": MetricSpec(frozenset({()}))}

    def prepare(self, settings, context):
        path = context.folder / settings.data
        if not path.is_file():
            raise SettingError(f"{settings.data} does not exist. Correct the path.", "data")
        content = path.read_bytes()
        outcomes = [word == b"1" for word in content.split()]
        fingerprint = Fingerprint(method="probe/1", digest=digest(str(len(outcomes)).encode()))
        return Prepared(
            outcomes, fingerprint=fingerprint, outputs=digest(content), files={settings.data: digest(content)}
        )

    def measure(self, settings, payload, context, worker):
        request = {"outcomes": payload, "behaviour": settings.behaviour, "wait_for": settings.wait_for}
        hits = worker.run(WORKER, request | {"folder": str(context.folder), "check": context.check})["hits"]
        subject = Subject(check=context.check, metric="accuracy")
        accuracy = estimates.rate(subject, hits, len(payload), better="higher", basis=estimates.passes("correct"))
        return Measured((accuracy,), {"correct": Series(np.array(payload, dtype=bool), (Stratum(len(payload)),))})


ADAPTER = Probe()
