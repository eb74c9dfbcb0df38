"""Has a check's predictor score its table, and gives the table with those outputs, and what is to go on record."""

import contextlib
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trigpoint.adapters.interface import Context
from trigpoint.adapters.predictors.classes import ClassReading
from trigpoint.adapters.predictors.files import ModelKind, kind_of, predictor_files
from trigpoint.adapters.predictors.interface import LoadedModel, ModelEnvironment, OutputKind
from trigpoint.adapters.predictors.mitigated.folder import read_card
from trigpoint.adapters.predictors.mitigated.model import inputs_of, mitigated_model
from trigpoint.adapters.predictors.process import model_process
from trigpoint.adapters.predictors.scoring import BatchScorer
from trigpoint.adapters.predictors.settings import SCORE, Predictor
from trigpoint.adapters.tabular.model_report import ModelBaseline, ModelReport, model_warnings, perturbation_pins
from trigpoint.adapters.tabular.settings import FairnessSettings
from trigpoint.adapters.workers.users_python import find_interpreter
from trigpoint.core.errors import CheckFailed, SettingError
from trigpoint.core.wording import plural
from trigpoint.datasets.input_tallies import InputValues, ModelColumn
from trigpoint.datasets.input_types import WantedInput
from trigpoint.datasets.inputs import InputTable, read_inputs
from trigpoint.datasets.outputs import with_outputs
from trigpoint.datasets.source import TableSource
from trigpoint.datasets.values import folded, plain, quoted
from trigpoint.system.files import file_digest
from trigpoint.system.pace import Pace


@dataclass(frozen=True)
class Prediction:
    """One check's predictor, checked as far as it can be without loading it. `settings` name its outputs."""

    settings: FairnessSettings
    context: Context
    predictor: Predictor
    kind: ModelKind
    inputs: Sequence[WantedInput]
    companions: Sequence[WantedInput]
    """The other columns that are read as inputs are: those that are swapped, and the id of a mitigated model."""
    files: Mapping[str, str]

    def wanted(self) -> list[str]:
        """The columns that it reads."""
        return [each.name for each in (*self.inputs, *self.companions)]

    def unscored(self, source: TableSource) -> tuple[TableSource, ModelReport]:
        """For a dry run: the inputs are checked, nothing is loaded, and no row has an output."""
        table = self._read(source)
        empty = ((own, {SCORE: InputValues(np.full(len(batch), np.nan))}) for batch, own in table.batches())
        return with_outputs(source, table, empty), self._report(table, self._noised(table, ()))

    def scored(self, source: TableSource) -> tuple[TableSource, ModelReport]:
        """Raises CheckFailed if the model does."""
        with self._loaded() as model:
            table = self._read(source)
            noised = self._noised(table, model.card.codes)
            scorer = self._scorer(model, table, self._spreads(noised))
            self.context.progress(f"scoring {plural(table.rows, 'row')} with {self.predictor.title}")
            scored = with_outputs(source, table, self._outputs(table, scorer))
            environment = model.environment()
        if predictor_files(self.predictor, self.context.folder) != self.files:
            raise self._failure("changed while it scored the rows. Run again once it is written.")
        self._check_unscored(scorer.unscored, table.rows)
        return scored, self._report(table, noised, scorer, environment)

    def _outputs(self, table: InputTable, scorer: BatchScorer) -> Iterator[tuple[Any, dict[str, InputValues]]]:
        pace = Pace(self.context.progress, "rows scored", table.rows)
        for batch, own in table.batches(whole=self.kind == "mitigated"):
            outputs = scorer.outputs(batch)
            pace.advance(len(batch))
            yield own, outputs

    def _loaded(self) -> contextlib.AbstractContextManager[LoadedModel]:
        folder, timeout = self.context.folder, self.settings.timeout
        if self.kind == "mitigated":
            own = folder / self.predictor.path
            return mitigated_model(own, read_card(own), timeout, self.context.progress)
        return model_process(self.predictor, self.kind, folder, timeout)

    def _read(self, source: TableSource) -> InputTable:
        settings, perturb = self.settings.without_outputs(), self.settings.perturb
        # A mitigated model's id may be absent, and its rows then go by their numbers.
        companions = [each for each in self.companions if each.key[0] == "perturb" or source.find(each.name)]
        swapped = {folded(name) for name in perturb.swap} if perturb else set()
        with_levels = [name for name in self.wanted() if folded(name) in swapped]
        wanted = [*self.inputs, *companions]
        table = read_inputs(source, settings, wanted, with_levels=with_levels, with_keys=perturb is not None)
        for each in companions:
            if folded(each.name) in swapped:
                self._refuse_indicators(each, table.columns[each.name])
        return table

    def _refuse_indicators(self, wanted: WantedInput, column: ModelColumn) -> None:
        """Swapping sex would leave sex_male as it is, and find no flip in a model that decides by it."""
        levels = [folded(plain(str(level))) for level in column.levels]
        spellings = {f"{prefix}{level}" for level in levels for prefix in ("", "is_", f"{folded(column.name)}_")}
        if found := next((each.name for each in self.inputs if folded(each.name) in spellings), None):
            raise SettingError(
                f"the model takes {quoted(found)} and not {quoted(column.name)}, so this swap would change nothing "
                f"that it sees. Swap {quoted(found)} instead, or let the model encode {quoted(column.name)} itself.",
                *wanted.key,
            )

    def _noised(self, table: InputTable, codes: Collection[str]) -> list[ModelColumn]:
        """The inputs that are numbers. With noise, a code would be a category that the model has never seen."""
        columns = (table.columns[each.name] for each in self.inputs if folded(each.name) not in map(folded, codes))
        return [each for each in columns if each.type.is_number]

    def _spreads(self, noised: Sequence[ModelColumn]) -> dict[str, float]:
        """The baseline's, and today's for an input that it lacks."""
        perturb = self.settings.perturb
        if perturb is None or perturb.noise is None:
            return {}
        earlier = ModelBaseline.of(self.context.baseline).spreads
        found = {each.name: earlier.get(folded(each.name), each.spread) for each in noised}
        return {name: spread for name, spread in found.items() if spread}

    def _scorer(self, model: LoadedModel, table: InputTable, spreads: Mapping[str, float]) -> BatchScorer:
        settings = self.settings
        return BatchScorer(
            model,
            ClassReading(self.predictor, settings.positives),
            tuple(_output_kinds(settings)),
            inputs={each.name: table.columns[each.name] for each in self.inputs},
            swapped={folded(name): column for name, column in table.columns.items()},
            perturbations=settings.perturbations,
            spreads=spreads,
            is_repeatable=self.kind == "mitigated",
        )

    def _check_unscored(self, unscored: int, rows: int) -> None:
        if unscored == rows:
            raise self._failure("gave NaN or no value for every row. Check its inputs.")
        if unscored and self.settings.incomplete == "refuse":
            way_out = "Mend the model, or set incomplete: drop to count such rows as lost."
            raise self._failure(f"gave NaN or no value for {unscored:,} of {plural(rows, 'row')}. {way_out}")

    def _report(
        self,
        table: InputTable,
        noised: Sequence[ModelColumn],
        scorer: BatchScorer | None = None,
        environment: ModelEnvironment | None = None,
    ) -> ModelReport:
        inputs, spreads = [folded(each.name) for each in self.inputs], self._spreads(noised)
        pins: dict[str, Any] = {
            "predictor": list(self.files.values()),
            "function": self.predictor.callable,
            "inputs": inputs,
            "types": {folded(name): kind for name, kind in self.predictor.types.items()},
            "classes": list(self.predictor.classes),
        }
        modules: dict[str, str] = {}
        warnings = []
        if scorer and environment:
            folder = self.context.folder.resolve()
            paths = [Path(each).resolve() for each in environment.modules]
            own = (folder / self.predictor.path).resolve()
            paths = [path for path in paths if not path.is_relative_to(own)]
            modules = {Path(os.path.relpath(path, folder)).as_posix(): file_digest(path) for path in paths}
            pins |= {"modules": modules, "packages": dict(sorted(environment.packages.items()))}
            warnings = list(model_warnings(self.settings, self.context, scorer, environment))
        idle = [each for each in self.settings.perturbations if each.kind == "noise" and not spreads]
        levels = {folded(name): len(column.levels) for name, column in table.columns.items()}
        idle += [each for each in self.settings.perturbations if each.column and levels[folded(each.column)] < 2]
        earlier = ModelBaseline.of(self.context.baseline)
        return ModelReport(
            files=self.files,
            modules=modules,
            pins={name: pin for name, pin in pins.items() if pin},
            qualifiers=perturbation_pins(self.settings, set(inputs) - {folded(each.name) for each in noised}, earlier),
            frozen=ModelBaseline(spreads=earlier.spreads | {folded(name): size for name, size in spreads.items()}),
            warnings=tuple(warnings),
            idle=tuple(idle),
        )

    def _failure(self, words: str) -> CheckFailed:
        return CheckFailed(f"the model {self.predictor.title} {words}")


def prediction_of(settings: FairnessSettings, context: Context) -> Prediction | None:
    """None if the check has no predictor. Refuses one whose file, interpreter or inputs cannot be right."""
    predictor = settings.predictor
    if predictor is None:
        return None
    kind = kind_of(predictor, context.folder)
    companions = []
    if kind == "mitigated":
        _check_mitigated(settings, predictor)
        card = read_card(context.folder / predictor.path)
        inputs = inputs_of(card)
        if card.recipe.id:
            companions.append(WantedInput(card.recipe.id, ("predictor", "file"), "text", frozenset({""})))
    else:
        find_interpreter(predictor.interpreter, context.folder, "predictor")
        inputs = _listed_inputs(predictor)
    names = {folded(each.name) for each in inputs}
    if settings.label is not None and folded(settings.label) in names:
        message = f"the label {quoted(settings.label)} is an input, so the model would be given the answer. Remove it."
        raise SettingError(message, "predictor", "inputs")
    swapped = enumerate(settings.perturb.swap if settings.perturb else ())
    companions += [WantedInput(name, ("perturb", "swap", at)) for at, name in swapped]
    others = {folded(each.name): each for each in companions if folded(each.name) not in names}
    files = predictor_files(predictor, context.folder)
    return Prediction(settings, context, predictor, kind, inputs, list(others.values()), files)


def _listed_inputs(predictor: Predictor) -> list[WantedInput]:
    if not predictor.inputs:
        way_out = (
            "List them under inputs, in its order; `trigpoint init DATA --predictor FILE` asks the model for them."
        )
        raise SettingError(f"the predictor names no columns for the model to take. {way_out}", "predictor")
    types = {folded(name): kind for name, kind in predictor.types.items()}
    inputs = enumerate(predictor.inputs)
    return [WantedInput(name, ("predictor", "inputs", at), types.get(folded(name))) for at, name in inputs]


def _check_mitigated(settings: FairnessSettings, predictor: Predictor) -> None:
    if settings.task != "binary":
        raise SettingError(f"{predictor.path} is a model of two classes. Remove task.", "task")
    if settings.cuts:
        raise SettingError(
            f"{predictor.path} decides by the rule that mitigate chose, and {settings.cuts[0]} would measure another. "
            "Remove that key, and give the predictor scores: true to keep the figures of its scores.",
            settings.cuts[0],
        )


def _output_kinds(settings: FairnessSettings) -> Iterator[OutputKind]:
    if settings.score is not None:
        yield "scores"
    if settings.prediction is not None:
        yield "estimates" if settings.task == "regression" else "decisions"
