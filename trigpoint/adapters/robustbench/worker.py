"""The worker half of the robustbench adapter: builds the model, then scores it clean and under the threat model."""

import hashlib
import os
import random
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray

from trigpoint.core.errors import CheckFailed
from trigpoint.system.pace import Pace

if TYPE_CHECKING:
    from trigpoint.adapters.robustbench import (
        worker_attack,
        worker_guards,
        worker_hub,
        worker_images,
        worker_logits,
        worker_models,
        worker_picture,
        worker_tool,
    )
else:
    import worker_attack
    import worker_guards
    import worker_hub
    import worker_images
    import worker_logits
    import worker_models
    import worker_picture
    import worker_tool

_WORDNET_ID = re.compile(r"n\d{8}")
_CODE = re.compile(r"(n|LABEL_)?\d+")
_INSPECTED = 32
_IMAGENET_CROP = 224 / 256


def work(request: dict[str, Any], progress: Callable[[str], None]) -> dict[str, Any]:
    run = _Run(request, progress)
    try:
        return run.corruptions() if request["cells"] else run.adversarial()
    except torch.OutOfMemoryError:
        raise CheckFailed(f"the device ran out of memory. Lower batch_size from {request['batch_size']}.") from None


def _text(bits: NDArray[np.bool_]) -> str:
    return (bits.astype(np.uint8) + ord("0")).astype(np.uint8).tobytes().decode()


def _row_digests(logits: NDArray[np.float32]) -> list[bytes]:
    """Rounded, since the last bits depend on the processor and on an image's place in its batch."""
    return [hashlib.sha256(row.tobytes()).digest() for row in np.rint(logits * 100).astype("<i8")]


def _class_name(label: str | int, listed: Sequence[str]) -> str:
    name = listed[label] if listed and isinstance(label, int) else str(label)
    return name.encode(errors="replace").decode()  # a folder's name may hold bytes that are not text


class _Run:
    def __init__(self, request: Mapping[str, Any], say: Callable[[str], None]) -> None:
        self.request = request
        self.say = say
        self.batch_size = request["batch_size"]
        self.cache = Path(request["cache"])
        self.scratch = Path(request["scratch"])
        self.warnings: dict[str, str] = {}
        self.details: dict[str, Any] = {}
        self.skipped: list[str] = []
        device, self.details["device"] = worker_logits.choose_device(request["device"])
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(request["seed"])
        self.built = self._build(request["classifier"])
        self.pins = self.built.pins | {"weights": worker_models.weights_digest(self.built.module)}
        self.model = worker_logits.Logits(self.built, device, self.warn)

    def warn(self, code: str, message: str) -> None:
        self.warnings.setdefault(code, message)

    def _build(self, spec: Mapping[str, Any]) -> worker_models.Built:
        worker_models.allow_plain_data()
        if spec["family"] == "own":
            return worker_models.own(spec)
        os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"  # timm asks torch to run a checkpoint's pickled code
        if spec["family"] == "zoo":
            # ImageNet-C comes cropped already, so the leaderboard only resizes it.
            cropped = spec["dataset"] == "imagenet" and bool(self.request["cells"])
            return worker_models.zoo({**spec, "cropped": cropped}, self.cache, self.say)
        self.say(f"loading {spec['name']}")
        if spec["family"] == "timm":
            return worker_hub.from_timm(spec)
        return worker_hub.from_transformers(spec)

    def _open(self, spec: Mapping[str, Any]) -> worker_images.ImageSource:
        size = self.request["input_size"]
        fit = self.built.fit
        if size or (spec["kind"] == "imagenet" and not fit):
            uncropped = spec["kind"] == "imagenet" and "corruption" not in spec
            share = _IMAGENET_CROP if uncropped else 1
            fit = worker_images.fitted(size or (3, 224, 224), share)
        return worker_images.open_source(spec, fit or worker_images.as_pixels, self.cache, self.warn)

    def _begin(self, source: worker_images.ImageSource) -> tuple[list[int], NDArray[np.int64], list[str]]:
        """Draw the sample and inspect the model on some of it. Gives each image's index, label and class name."""
        chosen = worker_images.sample(source, self.request["limit"], self.request["seed"])
        some = chosen[:: max(1, len(chosen) // _INSPECTED)][:_INSPECTED]
        pixels, _ = next(worker_images.batches(source, some, len(some)))
        self.model.inspect(pixels, self.batch_size)
        self.details |= {"images": len(chosen), "available": len(source.labels), "classes": self.model.outputs}
        self.details["input_shape"] = list(pixels.shape[1:])
        known = worker_tool.imagenet_classes() if self.model.outputs == 1000 else {}
        known.update(self.built.classes)
        labels = [source.labels[index] for index in chosen]
        listed = self.request["classes"]
        self.skipped = [_class_name(label, listed) for label in source.skipped]
        numbers = worker_guards.output_numbers(labels, source.classes, self.model.outputs, listed, known)
        names = [_class_name(label, listed) for label in labels]
        self._name_outputs(dict(zip(names, numbers, strict=True)))
        return chosen, np.array(numbers, np.int64), names

    def _name_outputs(self, outputs: dict[str, int]) -> None:
        """Find words for the model's outputs. A class keeps its code as its name, by which records are compared."""
        self.words = {number: name for name, number in outputs.items()}
        is_imagenet = self.request["dataset"] == "imagenet" or any(map(_WORDNET_ID.fullmatch, outputs))
        if is_imagenet and self.model.outputs == 1000:
            self.words |= worker_tool.imagenet_words()
        given = dict(enumerate(self.request["classes"])) | {number: name for name, number in self.built.classes.items()}
        self.words |= {number: name for number, name in given.items() if not _CODE.fullmatch(name)}
        coded = {name: self.words[number].split(",")[0] for name, number in outputs.items() if _CODE.fullmatch(name)}
        self.details["class_names"] = {name: words for name, words in coded.items() if words != name} or None

    def adversarial(self) -> dict[str, Any]:
        source = self._open(self.request["clean"])
        chosen, labels, names = self._begin(source)
        staged = self.scratch / "images.bin"
        digests = []
        pace = Pace(self.say, "images read", len(chosen))
        with staged.open("wb") as stream:
            for pixels, more in worker_images.batches(source, chosen, self.batch_size):
                stream.write(pixels.tobytes())
                digests += more
                pace.advance(len(pixels))
        order, fingerprint = worker_images.arrange(names, digests)
        labels = labels[order]
        names = [names[index] for index in order]
        shape = pixels.shape[1:]

        def read(rows: NDArray[np.intp]) -> NDArray[np.float32]:
            # Mapped anew each time, so that the pages read do not pile up in this process.
            images = np.memmap(staged, np.float32, "r", shape=(len(order), *shape))
            return np.array(images[[order[row] for row in rows]])

        answers = []
        outputs = []
        pace = Pace(self.say, "clean images scored", len(order))
        for start in range(0, len(order), self.batch_size):
            logits = self.model.predict(read(np.arange(start, min(start + self.batch_size, len(order)))))
            answers.append(logits.argmax(axis=1))
            outputs += _row_digests(logits)
            pace.advance(len(logits))
        predicted = np.concatenate(answers)
        worker_guards.require_better_than_chance([predicted], labels, self.model.outputs, "clean accuracy")
        correct = predicted == labels
        self.say(f"{correct.sum():,} of {len(correct):,} clean images are right")
        outcome = worker_attack.attack(self.model, read, labels, correct, self.request, self.say, self.warn)
        if outcome.examples:
            picture = self.scratch / "examples.png"
            worker_picture.draw(outcome.examples, lambda number: self.words.get(number, f"class {number}"), picture)
        self.details["largest_perturbation"] = outcome.distance
        left = {name: _text(bits) for name, bits in outcome.left.items()}
        return self._result(names, fingerprint, outputs, clean=_text(correct), left=left)

    def corruptions(self) -> dict[str, Any]:
        cells = self.request["cells"]
        clean = self.request["clean"]
        first = self._open(cells[0])
        chosen, labels, names = self._begin(first)
        specs = [clean, *cells] if clean else cells
        pace = Pace(self.say, "images scored", len(specs) * len(chosen))
        images = [hashlib.sha256() for _ in chosen]
        outputs = [hashlib.sha256() for _ in chosen]
        predictions = []
        for spec in specs:
            what = f"{spec['corruption']} at severity {spec['severity']}" if "corruption" in spec else "the clean set"
            source = first if spec is cells[0] else self._open(spec)
            if list(source.names) != list(first.names) or list(source.labels) != list(first.labels):
                raise CheckFailed(
                    f"{what} does not hold the same images as {cells[0]['corruption']} at severity "
                    f"{cells[0]['severity']}. Each set needs the same labels in the same order, or the same file names."
                )
            answers: list[int] = []
            for pixels, digests in worker_images.batches(source, chosen, self.batch_size):
                logits = self._scored(pixels, labels[len(answers) : len(answers) + len(pixels)])
                for index, (image, output) in enumerate(zip(digests, _row_digests(logits), strict=True), len(answers)):
                    images[index].update(image)
                    outputs[index].update(output)
                answers += logits.argmax(axis=1).tolist()
                pace.advance(len(pixels))
            predictions.append(np.array(answers))
            if spec is clean:
                worker_guards.require_better_than_chance(predictions, labels, self.model.outputs, "clean accuracy")
        if not clean:
            worker_guards.require_better_than_chance(predictions, labels, self.model.outputs, "the best accuracy")
        order, fingerprint = worker_images.arrange(names, [image.digest() for image in images])
        correct = [_text((predicted == labels)[order]) for predicted in predictions]
        correct_clean = correct.pop(0) if clean else None
        return self._result(
            [names[index] for index in order],
            fingerprint,
            [outputs[index].digest() for index in order],
            clean=correct_clean,
            cells=correct,
        )

    def _scored(self, pixels: NDArray[np.float32], labels: NDArray[np.int64]) -> NDArray[np.float32]:
        """robustbench returns only the accuracy, so the logits are kept as they pass, and must give the same."""
        batches = []

        def model(x: Any) -> Any:
            batches.append(self.model.predict(x.numpy()))
            return torch.from_numpy(batches[-1])

        score = worker_tool.robustbench().utils.clean_accuracy
        accuracy = score(model, torch.from_numpy(pixels), torch.from_numpy(labels), batch_size=len(labels))
        logits = np.concatenate(batches)
        if round(accuracy * len(labels)) != (logits.argmax(axis=1) == labels).sum():
            raise CheckFailed("robustbench's accuracy disagrees with the outcomes of the images. Report this.")
        return logits

    def _result(self, names: Sequence[str], fingerprint: str, outputs: Sequence[bytes], **bits: Any) -> dict[str, Any]:
        """What the host reads as a RobustbenchResult. The order of `bits` enters the outputs' digest."""
        return bits | {
            "classes": names,
            "skipped": self.skipped,
            "fingerprint": fingerprint,
            "outputs": hashlib.sha256(b"".join(outputs) + repr(bits).encode()).hexdigest(),
            "model": self.pins,
            "details": self.details,
            "warnings": [{"code": code, "message": message} for code, message in self.warnings.items()],
        }
