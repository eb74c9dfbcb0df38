"""Builds the model of a check: the user's own, or one from the zoo or a hub. Weights never run pickled code."""

import argparse
import hashlib
import os
import pickle
import re
import sys
import traceback
import types
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import mock

import numpy as np
import torch

from trigpoint.core.errors import CheckFailed
from trigpoint.core.privacy import Private

if TYPE_CHECKING:
    from trigpoint.adapters.robustbench import worker_tool
else:
    import worker_tool


@dataclass
class Built:
    """`normalise` comes between the attacked pixels and the module; `fit` between an image file and those pixels."""

    module: Any
    pins: dict[str, Any] = field(default_factory=dict)
    normalise: Callable[[Any], Any] | None = None
    fit: Callable[[Any], Any] | None = None
    classes: Mapping[str, int] = field(default_factory=dict)


def weights_digest(module: Any) -> str:
    """Of the tensors that the model really holds, however they were stored and wherever they came from."""
    whole = hashlib.sha256()
    for name, tensor in sorted(module.state_dict().items()):
        if torch.is_tensor(tensor):
            whole.update(f"{name} {tensor.dtype} {tuple(tensor.shape)}\n".encode())
            whole.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy())
    return whole.hexdigest()


def allow_plain_data() -> None:
    """Checkpoints often keep a score or the training arguments beside the tensors. Neither runs code."""
    scalar = np.float64(0).__reduce__()[0]
    dtypes = [type(np.dtype(name)) for name in ("f2", "f4", "f8", "i4", "i8", "?")]
    torch.serialization.add_safe_globals(
        [argparse.Namespace, scalar, (scalar, "numpy.core.multiarray.scalar"), np.dtype, *dtypes]
    )


def _unsafe(name: str) -> CheckFailed:
    return CheckFailed(
        f"{name} holds something other than tensors, and pickled code is never run. "
        "Save the weights alone, with torch.save(model.state_dict(), path) or as safetensors."
    )


def own(spec: Mapping[str, Any]) -> Built:
    """Run the user's file and call its function. The pin covers every module that it imports from beside it."""
    folder = Path(spec["folder"])
    name = spec["file"]
    path = folder / name
    os.chdir(folder)
    sys.path.insert(0, str(path.parent))
    before = set(sys.modules)
    code = types.ModuleType("classifier")
    code.__file__ = str(path)
    sys.modules[code.__name__] = code
    try:
        with mock.patch.object(sys, "dont_write_bytecode", True):  # leave no __pycache__ in the user's folder
            exec(compile(path.read_bytes(), path, "exec"), code.__dict__)
            build = getattr(code, spec["function"], None)
            module = build() if callable(build) else None
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        way_out = " List the package under requirements." if isinstance(error, ModuleNotFoundError) else ""
        place = f"{name} line {lines[-1]}" if lines else name
        raise CheckFailed(
            f"{place}: {type(error).__name__}: " + Private(str(error).rstrip(".")) + f".{way_out}"
        ) from None
    if not callable(build):
        raise CheckFailed(f'{name} has no function "{spec["function"]}". Define it, to return the torch.nn.Module.')
    if not isinstance(module, torch.nn.Module):
        raise CheckFailed(f"{name}:{spec['function']} returned {type(module).__name__}. Return a torch.nn.Module.")
    if spec["weights"]:
        _load_weights(module, folder / spec["weights"], spec["weights"])
    imported = [vars(sys.modules[key]).get("__file__") for key in set(sys.modules) - before if sys.modules[key]]
    sources = {Path(file) for file in imported if isinstance(file, str) and not file.startswith(sys.prefix)}
    digests = sorted(hashlib.sha256(file.read_bytes()).digest() for file in sources if _is_beside(file, path))
    return Built(module, {"code": hashlib.sha256(b"".join(digests)).hexdigest()})


def _is_beside(source: Path, script: Path) -> bool:
    return source.is_relative_to(script.parent) and not source.is_relative_to(sys.base_prefix) and source.is_file()


def _load_weights(module: Any, path: Path, name: str) -> None:
    try:
        if path.suffix == ".safetensors":
            from safetensors.torch import load_file

            state = load_file(path)
        elif path.suffix == ".npz":
            state = {key: torch.from_numpy(value) for key, value in np.load(path, allow_pickle=False).items()}
        else:
            state = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise _unsafe(name) from None
    except Exception as error:
        cause = str(error).partition(". ")[0][:200]
        raise CheckFailed(
            f"{name} cannot be read as weights: " + Private(cause) + ". Save the model's state dict again."
        ) from None
    if not isinstance(state, Mapping):
        raise _unsafe(name)
    nested = [key for key in ("state_dict", "model_state_dict", "model", "net") if isinstance(state.get(key), Mapping)]
    if nested:
        state = state[nested[0]]
    if set(state) != set(module.state_dict()):  # DataParallel and torch.compile put their own names in front
        state = {re.sub(r"^(module\.|_orig_mod\.)+", "", str(key)): value for key, value in state.items()}
    try:
        module.load_state_dict(state, strict=True)
    except RuntimeError as error:
        cause = " ".join(str(error).split()).partition(": ")[2][:400].rstrip(". ")
        raise CheckFailed(
            f"{name} does not fit the model: " + Private(cause) + ". Give the weights of this architecture."
        ) from None


def zoo(spec: Mapping[str, Any], cache: Path, say: Callable[[str], None]) -> Built:
    """A model of the leaderboard, whose weights must be those that the baseline measured."""
    tool = worker_tool.robustbench()
    name = spec["name"]
    root = Path(spec["root"] or cache / "models")
    enums = tool.model_zoo.enums
    dataset = enums.BenchmarkDataset(spec["dataset"])
    threat_model = enums.ThreatModel(spec["threat_model"])
    boards = tool.model_zoo.model_dicts[dataset]
    if name not in boards.get(threat_model, ()):
        elsewhere = [f"Add trained_for: {other.value}." for other, models in boards.items() if name in models]
        near = [f'Did you mean "{other}"?' for other in get_close_matches(name, boards.get(threat_model, ()), 1)]
        way_out = [*elsewhere, *near, "Use a model ID from the leaderboard."][0]
        raise CheckFailed(f'the zoo has no model "{name}" for {dataset.value} under {threat_model.value}. {way_out}')
    checkpoint = root / f"{spec['entry']}.pt"
    if not checkpoint.exists():
        say(f"fetching {name}, unless it is cached")
    try:
        module = tool.utils.load_model(name, root, dataset, threat_model)
    except pickle.UnpicklingError:
        raise _unsafe(f"the checkpoint of {name}") from None
    except Exception as error:
        cause = " ".join(str(error).split())[:300].rstrip(". ")
        raise CheckFailed(
            f"{name} could not be loaded: "
            + Private(cause)
            + f". Put its checkpoint in model_dir, as {spec['entry']}.pt."
        ) from None
    # robustbench downloads with no checksum, so the first use is all there is to go by.
    if spec["expected"] not in (None, digest := weights_digest(module)):
        raise CheckFailed(
            f"the weights of {name} are not those that the baseline measured (SHA-256 {digest[:12]}, not "
            f"{spec['expected'][:12]}). Restore {spec['entry']}.pt, or accept them with --as-baseline REASON --refresh."
        )
    preprocessing = "Res224" if spec.get("cropped") else None
    transform = tool.data.get_preprocessing(dataset, threat_model, name, preprocessing)
    return Built(module, fit=lambda image: transform(image.convert("RGB")).numpy())
