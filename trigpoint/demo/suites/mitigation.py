"""An income classifier that breaches a rule on demographic parity, a search for a fairer one, and a new baseline."""

from pathlib import Path

from trigpoint.adapters.locks import bundled
from trigpoint.core.errors import TrigpointError
from trigpoint.demo.census import write_adult
from trigpoint.demo.suites.fairness import CREDIT
from trigpoint.demo.tour import Tour
from trigpoint.mitigation.request import MitigationRequest
from trigpoint.reports.console import plain, progress, show
from trigpoint.reports.terminal.mitigation import render_mitigation
from trigpoint.services.mitigate import mitigate

PLAN = """\
model: {id: income-screen, revision: v1}
checks:
  income:
    tool: fairlearn
    data: "predictions-{revision}.csv"
    id: person
    label: high_income
    score: score
    threshold: 0.5
    sensitive: [sex]
    rationale: The screen decides who hears of an offer, so women and men should hear of it about equally often.
policy:
  - {check: income, metric: accuracy, floor: 0.83, action: block-release}
  - {check: income, metric: demographic_parity_difference, by: [sex], ceiling: 0.05, action: block-release}
evidence:
  - {standard: aisvs, level: 2}
"""


def run(tour: Tour) -> None:
    tour.step("Train v1 with LightGBM", f"It is not told anyone's sex. {CREDIT}")
    train, test = write_adult(tour.folder)
    tour.work(bundled("mitigation"), Path(__file__).with_name("worker_mitigation.py"), {})
    tour.write("trigpoint.yaml", PLAN)
    tour.step("Check v1")
    tour.run("v1", "release-1")

    tour.step("Search for a model that meets the rule", "One model from each method. The default size trains ten.")
    show(plain("$ trigpoint mitigate train.csv --test test.csv --size test --jobs 2", "dim"))
    out = tour.folder / "mitigation"
    request = MitigationRequest(train, tour.registry, test=test, size="test", out=out, jobs=2, direct=tour.direct)
    experiment = mitigate(request, progress).experiment
    show(*render_mitigation(experiment))
    if not experiment.holds or experiment.revision is None:
        raise TrigpointError("The demo stops here, since the search found no model that meets the rule.")

    tour.step("Take the chosen model through the same gate")
    record = tour.run(experiment.revision, "release-2", "Mitigated", plan="mitigation/trigpoint.yaml")
    tour.close(
        record,
        {
            "trigpoint query 'FROM experiments'": "the link from the breach to the new revision",
            "trigpoint predict mitigation test.csv --out decisions.csv": "score rows with the chosen model",
            "trigpoint mitigate train.csv --test test.csv --record income-screen@release-1": "a wider search",
        },
    )
