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
from trigpoint.adapters.robustbench.results import (
    AFTER,
    CLEAN,
    CORRUPTION_SPLITS,
    ROBUST,
    AccuracyMeasurements,
    RobustbenchResult,
    coverage_of,
)
from trigpoint.adapters.robustbench.settings import RobustbenchSettings
from trigpoint.adapters.robustbench.sources import Images, find_images
from trigpoint.core.errors import CheckFailed
from trigpoint.core.record import CheckWarning, Fingerprint, Pins
from trigpoint.core.wording import listed, plural
from trigpoint.system.files import file_digest
from trigpoint.system.folders import cache_folder

WORKER = Path(__file__).with_name("worker.py")
_WORKER_SETTINGS = {
    "threat_model",
    "attack",
    "dataset",
    "limit",
    "seed",
    "batch_size",
    "device",
    "classes",
    "input_size",
}
_CHEAPER = ("apgd", "apgd-ce")
_ATTACK_WORDS = {
    "standard": "standard AutoAttack",
    "rand": "AutoAttack for random models",
    **{name: f"{name} alone, an upper bound" for name in _CHEAPER},
}
_ADAPTIVE = "Have the model tried with an attack that is adapted to it, and record that in the review."
# The worker's warnings that undermine a figure, each with its way out.
_UNDERMINING = {
    "randomised_model": "These attacks overstate the robustness of a random model.",
    "masked_gradients": "Remove any rounding or other flat step from the model's forward pass.",
    "square_beats_gradients": _ADAPTIVE,
    "dynamic_model": _ADAPTIVE,
    "autoattack": _ADAPTIVE,
    "files_skipped": "Convert them to PNG, or move them out of the folder.",
    "not_the_published_data": "Download it again, or give your own images as an .npz.",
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
            instrument["corruptions"] = inputs.images.corruptions
            instrument["severities"] = inputs.images.severities
        resumable = inputs.classifier.pinned and inputs.images.pinned
        return Prepared(inputs, Pins(instrument=instrument), files=inputs.files, resumable=resumable)

    def measure(
        self, settings: RobustbenchSettings, payload: RobustbenchInputs, context: Context, worker: Worker
    ) -> Measured:
        _require_unchanged(payload.files, context.folder)
        result = RobustbenchResult.model_validate(worker.run(WORKER, _request(settings, payload, worker.scratch)))

        figures = AccuracyMeasurements(context.check, result.classes)
        figures.clean(result.clean)
        warnings = [*payload.images.warnings, *map(_weighed, result.warnings)]
        instrument: dict[str, JsonValue] = {}
        if settings.adversarial:
            provides = "adversarial_robustness"
            figures.attacked(result.left)
            instrument["attacks"] = list(result.left)
            if settings.threat_model == "L2":  # the same eps is spread thinner over more pixels
                instrument["input_shape"] = list(result.details.input_shape)
            if settings.attack != "standard":
                warnings.append(_not_standard(settings.attack))
        else:
            provides = "corruption_robustness"
            cells = [{"corruption": cell.corruption, "severity": str(cell.severity)} for cell in payload.images.cells]
            figures.corrupted(cells, np.stack(result.cells))
        frozen: dict[str, JsonValue] = {}
        if entry := payload.classifier.zoo_entry:
            frozen["zoo"] = {entry: result.model.weights}
        attachments = {}
        if (picture := worker.scratch / "examples.png").exists():
            attachments["examples"] = Attachment(picture.read_bytes(), "image/png", transcript=True)
        return Measured(
            tuple(figures.measurements),
            figures.outcomes,
            tuple(warnings),
            Pins(model=result.model.model_dump(exclude_none=True), instrument=instrument),
            Fingerprint(method="images/1", digest=result.fingerprint),
            result.outputs,
            frozen=frozen,
            provides=(provides,),
            details=_details(settings, payload.images, result),
            attachments=attachments,
            coverage=coverage_of(result),
            live=True,
        )


def _request(settings: RobustbenchSettings, inputs: RobustbenchInputs, scratch: Path) -> dict[str, Any]:
    eps = settings.radius if settings.adversarial else None
    return settings.model_dump(mode="json", include=_WORKER_SETTINGS) | {
        "eps": eps,
        "classifier": inputs.classifier.spec,
        "clean": inputs.images.clean,
        "cells": [cell.to_json() for cell in inputs.images.cells],
        "scratch": str(scratch),
        "cache": str(cache_folder() / "robustbench"),
    }


def _details(settings: RobustbenchSettings, images: Images, result: RobustbenchResult) -> dict[str, JsonValue]:
    dataset = images.label
    if any(warning.code == "not_the_published_data" for warning in result.warnings):
        dataset += " (altered)"
    details: dict[str, JsonValue] = {"dataset": dataset, "threat_model": settings.threat_model}
    if settings.adversarial:
        details["upper_bound"] = settings.attack in _CHEAPER
        threat = f"{settings.threat_model} with eps {settings.eps_text}, {_ATTACK_WORDS[settings.attack]}"
    else:
        severities = listed([str(severity) for severity in images.severities])
        threat = f"{plural(len(images.corruptions), 'corruption')} at severity {severities}"
    details["conditions"] = f"{dataset} under {threat}"
    details["headline"] = ROBUST  # clean accuracy, shown alone beside a threat model, would be taken for it
    return details | result.details.model_dump(mode="json", exclude_none=True)


def _require_unchanged(files: Mapping[str, str], folder: Path) -> None:
    for name, expected in files.items():
        if not (folder / name).is_file() or file_digest(folder / name) != expected:
            raise CheckFailed(f"{name} changed after the run began. Run again once it is complete.")


def _weighed(warning: CheckWarning) -> CheckWarning:
    if way_out := _UNDERMINING.get(warning.code):
        return CheckWarning(code=warning.code, message=f"{warning.message} {way_out}", undermines=True)
    return warning


def _not_standard(attack: str) -> CheckWarning:
    incomparable = "It cannot be compared with a figure from the standard AutoAttack."
    if attack in _CHEAPER:
        message = f"The attack {attack} is only part of AutoAttack, so robust accuracy is an upper bound."
        return CheckWarning(code="upper_bound", message=f"{message} {incomparable}")
    message = "Robust accuracy comes from AutoAttack's version for random models, and one draw for each image."
    return CheckWarning(code="other_attack", message=f"{message} {incomparable}")


ADAPTER = Robustbench()
