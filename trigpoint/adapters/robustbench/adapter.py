"""The host half of the robustbench adapter."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import JsonValue

from trigpoint.adapters.interface import Adapter, Attachment, Context, Measured, MetricSpec, Prepared, Worker
from trigpoint.adapters.locks import Lock, bundled
from trigpoint.adapters.robustbench.classifiers import Classifier, find_classifier
from trigpoint.adapters.robustbench.results import AFTER, CLEAN, CORRUPTION_SPLITS, ROBUST, AccuracyMeasurements, Bits
from trigpoint.adapters.robustbench.settings import RobustbenchSettings
from trigpoint.adapters.robustbench.sources import Images, find_images
from trigpoint.core.errors import CheckFailed
from trigpoint.core.record import CheckWarning, Fingerprint, Pins
from trigpoint.core.wording import listed, plural
from trigpoint.system.files import file_digest
from trigpoint.system.folders import cache_folder

WORKER = Path(__file__).with_name("worker.py")
_CHEAPER = ("apgd", "apgd-ce")
_ATTACK_WORDS = {
    "standard": "standard AutoAttack",
    "rand": "AutoAttack for random models",
    **{name: f"{name} alone, an upper bound" for name in _CHEAPER},
}


@dataclass(frozen=True)
class RobustbenchInputs:
    classifier: Classifier
    images: Images

    @property
    def files(self) -> dict[str, str]:
        return self.classifier.files | self.images.files


class Robustbench(Adapter[RobustbenchSettings, RobustbenchInputs]):
    name = "robustbench"
    summary = "An image classifier's accuracy under AutoAttack or common corruptions"
    licence = "MIT"
    homepage = "https://github.com/RobustBench/robustbench"
    settings = RobustbenchSettings

    def locks(self) -> tuple[Lock, ...]:
        return (bundled("robustbench"),)

    def metrics(self, settings: RobustbenchSettings, context: Context) -> Mapping[str, MetricSpec]:
        splits = frozenset[tuple[str, ...]]({(), ("class",)})
        if settings.adversarial:
            return {CLEAN: MetricSpec(splits), ROBUST: MetricSpec(splits), AFTER: MetricSpec(frozenset({()}))}
        return {CLEAN: MetricSpec(splits), ROBUST: MetricSpec(splits.union(CORRUPTION_SPLITS))}

    def prepare(self, settings: RobustbenchSettings, context: Context) -> Prepared[RobustbenchInputs]:
        inputs = RobustbenchInputs(find_classifier(settings, context), find_images(settings, context.folder))
        instrument: dict[str, Any] = {"seed": settings.seed, "batch_size": settings.batch_size}
        instrument["device"] = settings.device.partition(":")[0]
        if settings.adversarial:
            eps = float(f"{settings.radius:.6g}")  # so that a fraction and its decimal are one value
            instrument |= {"norm": settings.threat_model, "eps": eps, "attack": settings.attack}
        else:
            instrument["corruptions"] = sorted({cell["corruption"] for cell in inputs.images.cells})
            instrument["severities"] = sorted({cell["severity"] for cell in inputs.images.cells})
        resumable = inputs.classifier.pinned and inputs.images.pinned
        return Prepared(inputs, Pins(instrument=instrument), files=inputs.files, resumable=resumable)

    def measure(
        self, settings: RobustbenchSettings, payload: RobustbenchInputs, context: Context, worker: Worker
    ) -> Measured:
        request = settings.model_dump(
            mode="json",
            include={"threat_model", "attack", "limit", "seed", "batch_size", "device", "classes", "input_size"},
        )
        request |= {"classifier": payload.classifier.spec, "clean": payload.images.clean, "cells": payload.images.cells}
        request |= {"eps": settings.radius if settings.adversarial else None, "dataset": settings.dataset}
        request |= {"scratch": str(worker.scratch), "cache": str(cache_folder() / "robustbench")}
        _require_unchanged(payload.files, context.folder)
        result = worker.run(WORKER, request)

        figures = AccuracyMeasurements(context.check, result["classes"])
        figures.clean(None if result["clean"] is None else _bits(result["clean"]))
        warnings = [*payload.images.warnings, *(CheckWarning(**each) for each in result["warnings"])]
        details: dict[str, JsonValue] = {"dataset": payload.images.label, "threat_model": settings.threat_model}
        if any(each.code == "not_the_published_data" for each in warnings):
            details["dataset"] = f"{payload.images.label} (altered)"
        instrument: dict[str, JsonValue] = {}
        if settings.adversarial:
            figures.attacked({attack: _bits(text) for attack, text in result["left"].items()})
            details["upper_bound"] = settings.attack in _CHEAPER
            instrument["attacks"] = list(result["left"])
            if settings.threat_model == "L2":  # the same eps is spread thinner over more pixels
                instrument["input_shape"] = result["details"]["input_shape"]
            if settings.attack != "standard":
                warnings.append(_not_standard(settings.attack))
        else:
            cells = [{name: str(cell[name]) for name in ("corruption", "severity")} for cell in payload.images.cells]
            figures.corrupted(cells, np.stack([_bits(text) for text in result["cells"]]))
        details["conditions"] = _conditions(settings, str(details["dataset"]), payload.images)
        details["headline"] = ROBUST  # clean accuracy, shown alone beside a threat model, would be taken for it
        entry, picture = payload.classifier.spec.get("entry"), worker.scratch / "examples.png"
        return Measured(
            tuple(figures.measurements),
            figures.outcomes,
            tuple(warnings),
            Pins(model=result["model"], instrument=instrument),
            Fingerprint(method="images/1", digest=result["fingerprint"]),
            result["outputs"],
            frozen={"zoo": {entry: result["model"]["weights"]}} if entry else {},
            provides=("adversarial_robustness" if settings.adversarial else "corruption_robustness",),
            details=details | result["details"],
            attachments={"examples": Attachment(picture.read_bytes(), "image/png", transcript=True)}
            if picture.exists()
            else {},
        )


def _conditions(settings: RobustbenchSettings, dataset: str, images: Images) -> str:
    if settings.adversarial:
        attack = _ATTACK_WORDS[settings.attack]
        return f"{dataset} under {settings.threat_model} with eps {settings.eps_text}, {attack}"
    corruptions = plural(len({cell["corruption"] for cell in images.cells}), "corruption")
    severities = [str(each) for each in sorted({cell["severity"] for cell in images.cells})]
    return f"{dataset} under {corruptions} at severity {listed(severities)}"


def _bits(text: str) -> Bits:
    return np.asarray(np.frombuffer(text.encode(), np.uint8) == ord("1"))


def _require_unchanged(files: Mapping[str, str], folder: Path) -> None:
    for name, expected in files.items():
        if not (folder / name).is_file() or file_digest(folder / name) != expected:
            raise CheckFailed(f"{name} changed after the run began. Run again once it is complete.")


def _not_standard(attack: str) -> CheckWarning:
    incomparable = "It cannot be compared with a figure from the standard AutoAttack."
    if attack in _CHEAPER:
        message = f"The attack {attack} is only part of AutoAttack, so robust accuracy is an upper bound."
        return CheckWarning(code="upper_bound", message=f"{message} {incomparable}")
    message = "Robust accuracy comes from AutoAttack's version for random models, and one draw for each image."
    return CheckWarning(code="other_attack", message=f"{message} {incomparable}")


ADAPTER = Robustbench()
