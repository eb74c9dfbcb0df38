"""`trigpoint mitigate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from trigpoint.cli import settings as given
from trigpoint.cli.options import DECIDE, JsonOption, ModelOption, RegistryOption
from trigpoint.cli.settings import COLUMNS, DECISIONS, FILE, names, option
from trigpoint.system.folders import registry_path

_RULE, _SEARCH, _SPLIT = "The rule", "The search", "The split"
Texts = list[str] | None


def mitigate(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="The training rows: features, label and attributes.")],
    record: Annotated[str | None, option("--record", "RECORD", "Whose breach to mend; else the latest.", _RULE)] = None,
    rule: Annotated[str | None, option("--rule", "ID", "Which breached rule, by its id or metric.", _RULE)] = None,
    metric: Annotated[str | None, option("--metric", "NAME", "The metric of a rule of your own.", _RULE)] = None,
    by: Annotated[Texts, option("--by", "ATTRIBUTE", "The attributes that it is on.", _RULE)] = None,
    group: Annotated[Texts, option("--group", "VALUE", "Only this group: one value for each --by.", _RULE)] = None,
    floor: Annotated[float | None, option("--floor", "VALUE", "The lowest acceptable value.", _RULE)] = None,
    ceiling: Annotated[float | None, option("--ceiling", "VALUE", "The highest.", _RULE)] = None,
    label: given.Label = None,
    sensitive: given.Sensitive = None,
    features: Annotated[
        Texts, option("--features", "A,B,...", "Learn from these; else all with no role.", COLUMNS)
    ] = None,
    drop: Annotated[Texts, option("--drop", "A,B,...", "Do not learn from these.", COLUMNS)] = None,
    score: Annotated[
        str | None, option("--score", "COLUMN", "Train nothing, and adjust these scores.", COLUMNS)
    ] = None,
    id_: given.Id = None,
    cluster: given.Cluster = None,
    weight: given.Weight = None,
    bins: Annotated[Texts, option("--bins", "COLUMN=25,45", "Cut a sensitive number at edges.", COLUMNS)] = None,
    positive: given.Positive = None,
    favourable: given.Favourable = None,
    threshold: given.Threshold = None,
    top_k: Annotated[int | None, option("--top-k", "K", "A budget: at most K of the test rows.", DECISIONS)] = None,
    top_percent: Annotated[float | None, option("--top-percent", "P", "A budget: at most P%.", DECISIONS)] = None,
    balance: Annotated[str | None, option("--balance", "RATE", "The rate for group-thresholds.", DECISIONS)] = None,
    split: Annotated[str | None, option("--split", "COLUMN", "Says train, validation or test.", _SPLIT)] = None,
    validation: Annotated[Path | None, option("--validation", "FILE", "The rows to choose on.", _SPLIT)] = None,
    test: Annotated[Path | None, option("--test", "FILE", "The rows to report on.", _SPLIT)] = None,
    methods: Annotated[
        Texts, option("--methods", "A,B,...", "pre, in, post, names, or FILE.py:FUNCTION.", _SEARCH)
    ] = None,
    learner: Annotated[
        str, option("--learner", "NAME", "lightgbm (the default), logistic, or FILE.py:FUNCTION.", _SEARCH)
    ] = "lightgbm",
    requirements: Annotated[Texts, option("--with", "PACKAGE", "A package that your own code needs.", _SEARCH)] = None,
    size: Annotated[
        str, option("--size", "SIZE", "test, small (the default), medium, large: 1, 10, 50, 100 per method.", _SEARCH)
    ] = "small",
    seed: Annotated[int, option("--seed", "N", "For the split and the search; by default 0.", _SEARCH)] = 0,
    quality: Annotated[
        str, option("--quality", "METRIC", "accuracy (the default), balanced_accuracy or f1.", _SEARCH)
    ] = "accuracy",
    caution: Annotated[
        float, option("--caution", "POINTS", "What staying in the rule on new rows is worth; by default 5.", _SEARCH)
    ] = 5.0,
    avoid: Annotated[Texts, option("--avoid", "FLAG", "Choose none with this flag, such as random.", _SEARCH)] = None,
    timeout: Annotated[int, option("--timeout", "SECONDS", "For each model; by default 3600.", _SEARCH)] = 3600,
    jobs: Annotated[int, typer.Option("--jobs", metavar="N", min=1, help="How many methods run at once.")] = 1,
    missing: Annotated[Texts, option("--missing", "VALUE", "A spelling of no value.", FILE)] = None,
    unlabelled: Annotated[str | None, option("--unlabelled", "RULE", "drop rows with no label.", FILE)] = None,
    similar_groups: Annotated[
        str | None, option("--similar-groups", "RULE", "merge or keep groups that differ by case.", FILE)
    ] = None,
    decimal: Annotated[str | None, option("--decimal", "MARK", "point or comma.", FILE)] = None,
    columns: given.ColumnsOption = None,
    sheet: given.SheetOption = None,
    out: Annotated[Path | None, typer.Option("--out", metavar="DIR", help="A new folder; else ./mitigation.")] = None,
    direct: Annotated[bool, typer.Option("--direct", help="Run without Prefect.")] = False,
    model: ModelOption = None,
    as_json: JsonOption = False,
    registry: RegistryOption = None,
) -> None:
    """Search for a model that meets a breached fairness rule, and say what it costs.

    Exits with 1 if no candidate meets the rule, or the chosen one misses it on the test rows.
    """
    from trigpoint.mitigation.request import MitigationRequest
    from trigpoint.registry.store import Registry
    from trigpoint.reports.console import progress, show, show_json
    from trigpoint.reports.terminal.mitigation import render_mitigation, render_next
    from trigpoint.services import mitigate as flow

    settings: dict[str, Any] = {"label": label, "sensitive": names(sensitive), "score": score, "id": id_}
    settings |= {"weight": weight, "positive": positive, "favourable": favourable, "threshold": threshold}
    settings |= {"top_k": top_k, "top_percent": top_percent, "missing": missing, "unlabelled": unlabelled}
    settings |= {"similar_groups": similar_groups, "decimal": decimal, "columns": names(columns), "sheet": sheet}
    settings["cluster"] = cluster
    settings["bins"] = given.bin_edges(bins) or None
    request = MitigationRequest(
        table=table,
        registry=registry_path(registry),
        settings={key: value for key, value in settings.items() if value is not None},
        features=names(features) or (),
        drop=names(drop) or (),
        split=split,
        validation=validation,
        test=test,
        record=record,
        model=model,
        rule=rule,
        metric=metric,
        by=names(by) or (),
        group=group or (),
        floor=floor,
        ceiling=ceiling,
        methods=names(methods) or (),
        learner=learner,
        requirements=requirements or (),
        size=size,
        seed=seed,
        quality=quality,
        caution=caution,
        balance=balance,
        avoid=names(avoid) or (),
        timeout=timeout,
        out=out,
        jobs=jobs,
        direct=direct,
    )
    done = flow.mitigate(request, progress)
    if as_json:
        show_json({"experiment": done.experiment.to_json(), "folder": str(done.folder), "holds": done.experiment.holds})
    else:
        is_default = request.registry.absolute() == Path("evidence").absolute()
        flag = [] if is_default else ["--registry", str(request.registry)]
        has_baseline = Registry(request.registry).baseline(done.experiment.model) is not None
        steps = render_next(done.experiment, done.folder, flag, comparable=done.comparable, has_baseline=has_baseline)
        show(*render_mitigation(done.experiment), *steps)
    raise typer.Exit(0 if done.experiment.holds else 1)


def register(app: typer.Typer) -> None:
    app.command("mitigate", rich_help_panel=DECIDE)(mitigate)
