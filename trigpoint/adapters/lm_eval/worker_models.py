"""Loads the model under test as the harness's own class, and refuses what would be scored as if it were sound."""

from types import SimpleNamespace
from typing import Any

from trigpoint.core.errors import CheckFailed
from trigpoint.core.privacy import Private


def check_device(device: str) -> str | None:
    """The harness quietly takes another device than the one that it cannot find. Returns a GPU's name."""
    import torch

    kind, _, number = device.partition(":")
    present = {"cpu": 1, "cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available())}[kind]
    if int(number or 0) >= present:
        has = f"has {present}, numbered from 0" if present else "has no GPU of that kind that torch can use"
        raise CheckFailed(f"the device is {device}, but this machine {has}. Run it where there is one, or use cpu.")
    return str(torch.cuda.get_device_name(device)) if kind == "cuda" else None


def weights(request: dict[str, Any], commit: str | None) -> Any:
    """The harness's model for a folder, or for a commit on the hub. One that lacks weights is refused."""
    from lm_eval.models.huggingface import HFLM

    missing: list[str] = []

    class CheckedModel(HFLM):  # type: ignore[misc]
        def _create_model(self, *arguments: Any, **options: Any) -> None:
            auto = self.AUTO_MODEL_CLASS  # type: ignore[has-type]

            def from_pretrained(*given: Any, **named: Any) -> Any:
                model, report = auto.from_pretrained(*given, **named, output_loading_info=True)
                missing.extend(sorted(report["missing_keys"]))
                return model

            self.AUTO_MODEL_CLASS = SimpleNamespace(from_pretrained=from_pretrained)
            super()._create_model(*arguments, **options)
            self.AUTO_MODEL_CLASS = auto

    name = request["name"]
    try:
        options = {key: request[key] for key in ("pretrained", "device", "dtype", "batch_size", "max_length")}
        options |= {key: request[key] for key in ("trust_remote_code", "think_end_token")}
        model = CheckedModel(revision=commit or "main", **options)
    except Exception as error:
        if "trust_remote_code" in str(error):
            raise CheckFailed(f"{name} comes with code of its own. To run it, set trust_remote_code: true.") from None
        cause = " ".join(str(error).replace(request["pretrained"], name).split())
        raise CheckFailed(f"{name} cannot be loaded ({type(error).__name__}: " + Private(cause) + ")") from error
    if missing:
        # transformers fills them with random numbers, and a random model is as unbiased as can be.
        raise CheckFailed(f"{name} lacks {len(missing)} of its weights, such as {missing[0]}. Save the whole model.")
    if not model.tok_encode("a", add_special_tokens=False):
        raise CheckFailed(f"{name} has no tokenizer. Save the tokenizer beside the weights.")
    if request["apply_chat_template"] and not model.tokenizer.chat_template:
        raise CheckFailed(f"{name} has no chat template. Remove apply_chat_template.")
    return model


def endpoint(request: dict[str, Any], seed: int) -> Any:
    """The harness's model for a chat endpoint, which it reaches through the relay."""
    from lm_eval.models.openai_completions import LocalChatCompletion

    class Chat(LocalChatCompletion):  # type: ignore[misc]
        MULTIMODAL = False

        def _create_payload(self, *arguments: Any, **options: Any) -> dict[str, Any]:
            # Some servers refuse a parameter that they do not know, even as null.
            payload = super()._create_payload(*arguments, **options)
            return {key: value for key, value in payload.items() if value is not None and value != []}

    # The relay retries, and keeps the time.
    return Chat(
        model=request["name"],
        base_url=request["base_url"],
        num_concurrent=request["concurrency"],
        max_retries=1,
        timeout=30 * 86_400,
        seed=seed,
        think_end_token=request["think_end_token"],
    )
