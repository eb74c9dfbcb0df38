"""timm and Hugging Face classifiers, at one commit, with their normalisation between the attack and the network."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image

from trigpoint.core.errors import CheckFailed
from trigpoint.core.privacy import Private

if TYPE_CHECKING:
    from trigpoint.adapters.robustbench import worker_models
else:
    import worker_models


def _commit(repository: str, revision: str | None) -> str:
    """The hub's cache files each download under its commit, which also answers when offline."""
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(repository, "config.json", revision=revision)).parent.name
    except Exception as error:
        raise CheckFailed(
            f"{repository} at {revision or 'main'} could not be fetched from the hub: "
            + Private(_first_line(error))
            + ". "
            "Check the name, the revision and the network, and HF_TOKEN if the model is private."
        ) from None


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300].rstrip(". ")


def _affine(matrix: Any, offset: Any) -> Callable[[Any], Any]:
    """A map of each pixel's colour. A grey image counts as the same value in every channel."""

    def normalise(x: Any) -> Any:
        if x.shape[1] == 1:
            x = x.expand(-1, matrix.shape[1], -1, -1)
        return torch.einsum("oc,nchw->nohw", matrix.to(x), x).contiguous() + offset.to(x).view(1, -1, 1, 1)

    return normalise


def from_timm(spec: Mapping[str, Any]) -> worker_models.Built:
    import timm

    repository = spec["name"]
    if "/" not in repository:
        untagged = timm.is_model(repository) and "." not in repository
        default = timm.models.get_pretrained_cfg(repository) if untagged else None
        repository = (default and default.hf_hub_id) or f"timm/{repository}"
    commit = _commit(repository, spec["revision"])
    try:
        module = timm.create_model(f"hf-hub:{repository}@{commit}", pretrained=True)
    except Exception as error:
        raise CheckFailed(
            f"timm {timm.__version__}, which robustbench pins, cannot build {repository}: "
            + Private(_first_line(error))
            + ". "
            "Build it in a function of your own."
        ) from None
    config = timm.data.resolve_model_data_config(module)
    mean, std = torch.tensor(config["mean"]), torch.tensor(config["std"])
    transform = timm.data.create_transform(**{**config, "mean": (0.0,) * len(mean), "std": (1.0,) * len(std)})
    mode = "L" if config["input_size"][0] == 1 else "RGB"
    names = module.pretrained_cfg.get("label_names")
    classes = {name: number for number, name in enumerate(names)} if isinstance(names, list) else {}
    return worker_models.Built(
        module.eval(),
        {"revision": commit},
        _affine(torch.diag(1 / std), -mean / std),
        lambda image: transform(image.convert(mode)).numpy(),
        classes,
    )


def from_transformers(spec: Mapping[str, Any]) -> worker_models.Built:
    import transformers

    name = spec["name"]
    commit = None if Path(name).is_absolute() else _commit(name, spec["revision"])
    options = {"revision": commit, "trust_remote_code": False}
    try:
        processor = transformers.AutoImageProcessor.from_pretrained(name, **options)
        module, loading = transformers.AutoModelForImageClassification.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **options
        )
    except Exception as error:
        raise CheckFailed(
            f"{name} cannot be loaded as an image classifier with its processor: " + Private(_first_line(error)) + ". "
            "Build it in a function of your own."
        ) from None
    # transformers fills in missing weights at random, and only logs it.
    if missing := sorted(key for key in loading["missing_keys"] if not key.endswith("num_batches_tracked")):
        raise CheckFailed(f"{name} has no trained weights for {missing[0]}. Name a model that was trained to classify.")

    def process(image: Any) -> Any:
        return processor(images=image.convert("RGB"), return_tensors="pt")["pixel_values"][0].float()

    def colour(*rgb: int) -> Any:
        values = process(Image.new("RGB", (64, 64), rgb))
        return values[:, values.shape[1] // 2, values.shape[2] // 2]

    # Processors rescale, shift and swap channels in many ways, so the map is measured rather than read from options.
    offset = colour(0, 0, 0)
    matrix = torch.stack([colour(255, 0, 0), colour(0, 255, 0), colour(0, 0, 255)], dim=1) - offset[:, None]
    if not torch.allclose(colour(51, 102, 204), matrix @ torch.tensor([0.2, 0.4, 0.8]) + offset, 1e-3, 1e-3):
        raise CheckFailed(f"the processor of {name} is not linear in the pixels. Build it in a function of your own.")
    back = torch.linalg.pinv(matrix)
    undo = _affine(back, -back @ offset)
    pins = {"revision": commit} if commit else {}
    return worker_models.Built(
        module,
        pins,
        _affine(matrix, offset),
        lambda image: np.clip(undo(process(image)[None])[0].numpy(), 0, 1),
        {label: int(number) for number, label in module.config.id2label.items()},
    )
