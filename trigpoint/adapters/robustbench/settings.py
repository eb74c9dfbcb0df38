"""The settings of a robustbench check."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from trigpoint.core.errors import SettingError
from trigpoint.core.settings import Expands, Role, Settings
from trigpoint.core.shape import Text

ThreatModel = Literal["Linf", "L2", "corruptions"]
LEADERBOARD_EPS = {
    ("cifar10", "Linf"): "8/255",
    ("cifar10", "L2"): "0.5",
    ("cifar100", "Linf"): "8/255",
    ("imagenet", "Linf"): "4/255",
}
_Severity = Annotated[int, Field(ge=1, le=5)]
_Extent = Annotated[int, Field(ge=1, le=4096)]


class RobustbenchSettings(Settings):
    """An image classifier's accuracy, on clean images and under a threat model."""

    classifier: Annotated[str, Role.MODEL]
    """The model: FILE.py:FUNCTION, zoo:NAME, timm:NAME or hf:NAME."""
    weights: Annotated[str | None, Role.MODEL, Expands] = None
    """For FILE.py:FUNCTION, a state dict to load: .safetensors, .npz or a torch file. No pickled code is run."""
    revision: Annotated[Text | None, Role.MODEL] = None
    """For timm:NAME and hf:NAME, the hub's branch, tag or commit. The record holds the commit."""
    trained_for: Annotated[ThreatModel | None, Role.MODEL] = None
    """For zoo:NAME, the leaderboard that lists the model. By default, the check's threat model."""
    model_dir: Annotated[str | None, Role.OPERATIONAL, Expands] = None
    """For zoo:NAME, the folder that holds DATASET/THREAT_MODEL/NAME.pt. By default, one in the cache."""
    classes: Annotated[tuple[Text, ...], Role.MODEL] = ()
    """The names of the classes, in the order of the model's outputs."""
    input_size: Annotated[tuple[_Extent, ...], Role.MODEL] = ()
    """For image files, the [channels, height, width] that each is resized and cropped to."""
    threat_model: Annotated[ThreatModel, Role.INSTRUMENT]
    """What may be done to an image: Linf, L2 or corruptions."""
    eps: Annotated[Text | None, Role.INSTRUMENT] = None
    """The largest perturbation of pixels in [0, 1], such as 8/255. For a standard dataset, the leaderboard's."""
    attack: Annotated[Literal["standard", "apgd", "apgd-ce", "rand"], Role.INSTRUMENT] = "standard"
    """The full AutoAttack; a cheaper part of it, which gives an upper bound; or rand, for a model that is random."""
    corruptions: Annotated[tuple[Text, ...], Role.INSTRUMENT] = ()
    """The corruptions to measure. By default the standard 15, or else all in the folder."""
    severities: Annotated[tuple[_Severity, ...], Role.INSTRUMENT] = ()
    """The severities to measure. By default 1 to 5."""
    dataset: Annotated[Literal["cifar10", "cifar100", "imagenet"] | None, Role.DATA] = None
    """The standard dataset, which chooses the loader, the zoo and the default eps."""
    data: Annotated[str | None, Role.OPERATIONAL, Expands] = None
    """The images: an .npz with arrays x and y, a folder per class, or the folder of a standard or corrupted set."""
    clean_data: Annotated[str | None, Role.OPERATIONAL, Expands] = None
    """Under corruptions, the images before they were corrupted: an .npz, or a folder per class."""
    # The fingerprint covers the sample, so a limit that leaves it as it was must not make windows incomparable.
    limit: Annotated[int | None, Role.OPERATIONAL] = Field(default=None, ge=1)
    """Measure a seeded sample of this many images."""
    seed: Annotated[int, Role.INSTRUMENT] = Field(default=0, ge=0, lt=2**32)
    """Seeds the sample and the attacks."""
    batch_size: Annotated[int, Role.INSTRUMENT] = Field(default=128, ge=1, le=65_536)
    """How many images are in memory at once. It changes the attacks' random draws."""
    device: Annotated[str, Role.INSTRUMENT] = Field(default="cpu", pattern=r"^(cpu|cuda|cuda:\d+)$")
    """cpu, cuda or cuda:NUMBER."""

    @property
    def family(self) -> str:
        """Where the model comes from: zoo, timm, hf, or own."""
        prefix = self.classifier.partition(":")[0]
        return prefix if prefix in ("zoo", "timm", "hf") else "own"

    @property
    def adversarial(self) -> bool:
        return self.threat_model != "corruptions"

    @property
    def eps_text(self) -> str:
        """eps as it was typed, or else the leaderboard's."""
        if self.eps is not None:
            return self.eps
        if text := LEADERBOARD_EPS.get((self.dataset or "", self.threat_model)):
            return text
        example = "8/255" if self.threat_model == "Linf" else "0.5"
        raise SettingError(
            f"{self.threat_model} needs eps, the largest perturbation, since no leaderboard sets one for this data. "
            f"Add it, such as eps: {example}.",
            "threat_model",
        )

    @property
    def radius(self) -> float:
        """eps as a number."""
        numerator, slash, denominator = self.eps_text.partition("/")
        try:
            value = float(numerator) / float(denominator) if slash else float(numerator)
        except (ValueError, ZeroDivisionError):
            value = math.nan
        if not 1e-6 <= value <= 1e6:
            message = f'eps is "{self.eps_text[:40]}"; it must be a positive number or fraction, such as 0.03 or 8/255.'
            raise SettingError(message, "eps")
        if self.threat_model == "Linf" and value >= 1:
            raise SettingError(
                f"eps is {value:g}, but pixels run from 0 to 1, so any image could become any other. "
                f"For steps of 1/255, write {value:g}/255.",
                "eps",
            )
        return value

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        applies = {
            ("weights",): (self.family == "own", "a classifier given as FILE.py:FUNCTION"),
            ("revision",): (self.family in ("timm", "hf"), "a classifier given as timm:NAME or hf:NAME"),
            ("trained_for", "model_dir"): (self.family == "zoo", "a classifier given as zoo:NAME"),
            ("eps", "attack"): (self.adversarial, "the threat models Linf and L2"),
            ("corruptions", "severities", "clean_data"): (not self.adversarial, "threat_model: corruptions"),
        }
        for keys, (fits, what) in applies.items():
            for key in keys:
                if not fits and key in self.given():
                    raise SettingError(f"{key} is only for {what}. Remove it.", key)
        for key in ("classes", "corruptions", "severities"):
            if len(set(values := getattr(self, key))) < len(values):
                raise SettingError(f"{key} lists an entry twice. List each once.", key)
        if self.input_size and (len(self.input_size) != 3 or self.input_size[0] not in (1, 3)):
            message = "input_size must be [channels, height, width] with 1 or 3 channels, such as [3, 224, 224]."
            raise SettingError(message, "input_size")
        if self.family == "zoo" and not self.dataset:
            raise SettingError(
                "the zoo is divided by dataset. Add dataset: cifar10, cifar100 or imagenet.", "classifier"
            )
        if not self.data and self.dataset not in ("cifar10", "cifar100"):
            raise SettingError("there are no images. Add data: an .npz with arrays x and y, or a folder per class.")
        if self.adversarial:
            _ = self.radius  # refuses a missing or impossible eps
        return self
