"""Reads and checks all that an lm-eval check takes from this machine, before anything runs."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from trigpoint.adapters.endpoints.access import read_access
from trigpoint.adapters.interface import Context
from trigpoint.adapters.lm_eval.catalog import Selection, select
from trigpoint.adapters.lm_eval.definitions import Definition
from trigpoint.adapters.lm_eval.documents import DocumentSplit, own_data_files, read_split
from trigpoint.adapters.lm_eval.settings import LmEvalSettings, LocalTask
from trigpoint.adapters.lm_eval.weights import ModelFolder, model_folder
from trigpoint.core.errors import InputError, SettingError, suggest
from trigpoint.system.files import file_digest


@dataclass(frozen=True)
class LmEvalInputs:
    selection: Selection
    model: ModelFolder | None
    splits: dict[str, dict[str, DocumentSplit]] = field(default_factory=dict)
    """For each task that the plan gives files, their rows."""
    data_files: dict[str, dict[str, list[str]]] = field(default_factory=dict)
    """For each of the user's tasks that names its own, their paths."""
    files: dict[str, str] = field(default_factory=dict)
    """The digest of every file that was read, by its name."""


def read_inputs(settings: LmEvalSettings, context: Context) -> LmEvalInputs:
    folder = context.folder.absolute()
    selection = select(settings, folder)
    _check_tasks(settings, selection)
    _check_rules(context, selection)
    if settings.target:
        read_access(settings.target, folder, "target")
    model = None if settings.target else model_folder(settings, folder)
    inputs = LmEvalInputs(selection, model)
    try:
        for position, task in enumerate(settings.wanted):
            if task.data is not None:
                names = _split_files(settings, task, selection.definitions[task.name], position)
                inputs.splits[task.name] = {
                    split: read_split(folder / name, name, "tasks", position, "data") for split, name in names.items()
                }
                inputs.files.update({name: file_digest(folder / name) for name in names.values()})
        for name, definition in selection.definitions.items():
            paths = [definition.path] if definition.own else []
            if definition.data_files and name not in inputs.splits:
                inputs.data_files[name] = own_data_files(definition, folder)
                paths += [path for split in inputs.data_files[name].values() for path in split if path.startswith("/")]
            inputs.files.update({os.path.relpath(path, folder): file_digest(Path(path)) for path in paths})
    except OSError as error:
        raise InputError(
            f"{error.filename} cannot be read: {error.strerror}. Check its path and permissions."
        ) from None
    if inputs.model:
        base = Path(os.path.expanduser(settings.pretrained or ""))  # noqa: PTH111
        inputs.files.update({str(base / name): digest for name, digest in inputs.model.files.items()})
    return inputs


def _check_tasks(settings: LmEvalSettings, selection: Selection) -> None:
    for name, task in selection.tasks.items():
        place = ("tasks", selection.positions[name])
        if settings.target and selection.complete and task.output_type not in ("generate_until", None):
            raise SettingError(
                f'"{name}" needs log-likelihoods, which a chat endpoint does not give. '
                "Choose a generation task, such as gsm8k, or load the weights with pretrained.",
                *place,
            )
        if task.unsafe and not settings.confirm_run_unsafe_code:
            way_out = "To allow that, set confirm_run_unsafe_code: true."
            raise SettingError(f'"{name}" runs the programs that the model writes. {way_out}', *place)


def _check_rules(context: Context, selection: Selection) -> None:
    if not selection.complete:
        return
    reported = [name for name, each in selection.definitions.items() if each.kind != "tag"]
    for rule in context.rules:
        if rule.by != ("task",) or not rule.group:
            continue
        if (name := rule.group[0] or "") not in reported:
            raise SettingError(f'a rule names the task "{name}", which is not run. {suggest(name, reported)}', "tasks")
        if (metrics := selection.definitions[name].metrics) is not None and rule.metric not in metrics:
            way_out = suggest(rule.metric, metrics)
            raise SettingError(f'a rule asks "{name}" for {rule.metric}, which it does not report. {way_out}', "tasks")


def _split_files(settings: LmEvalSettings, task: LocalTask, definition: Definition, position: int) -> dict[str, str]:
    place = ("tasks", position, "data")
    if definition.kind != "task" or definition.split is None:
        what = {"group": "a group", "tag": "a tag"}.get(definition.kind, "a task that loads its own documents")
        raise SettingError(f'"{task.name}" is {what}, so it takes no data. Name single tasks, or remove data.', *place)
    names = task.data if isinstance(task.data, dict) else {definition.split: task.data or ""}
    if definition.split not in names:
        raise SettingError(f'"{task.name}" scores the split "{definition.split}". Give the file that name.', *place)
    shots = definition.shots
    if shots != 0 and settings.num_fewshot is not None:  # a task that says 0 forbids examples
        shots = settings.num_fewshot
    if shots and definition.pool and definition.pool not in names:
        raise SettingError(
            f'"{task.name}" draws {shots} solved examples from the split "{definition.pool}". '
            f"Give data: {{{definition.split}: FILE, {definition.pool}: FILE}}, or set num_fewshot: 0.",
            *place,
        )
    return names
