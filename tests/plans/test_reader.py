import pytest

from trigpoint.core.errors import InputError
from trigpoint.plans.reader import read_plan

PLAN = """\
model: {id: loan-screen, revision: 1.10}
checks:
  lending:
    tool: fairlearn
    data: predictions.csv
    label: repaid
    prediction: approved
    sensitive: [race, sex]
    intersections: true
    rationale: Wrongful denial is the harm, café or not.
policy:
  - {check: lending, metric: accuracy, floor: 0.80, action: block-release}
"""


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(text, encoding="utf-8", **options):
        path = tmp_path / "plan.yaml"
        path.write_bytes(text.encode(encoding))
        return read_plan(path.relative_to(tmp_path), **{"window": "w"} | options).plan

    return read


def rule(text):
    return PLAN + f"  - {{check: lending, action: investigate, {text}}}\n"


@pytest.mark.parametrize("typed", ["F", "NA", "None", "007", "NO", "1.10", "true", "1e3", "2026-01-01"])
def test_a_group_stays_the_text_that_was_typed(read, typed):
    plan = read(rule(f"metric: tpr, by: [race], group: [{typed}], floor: 0.5"))
    assert plan.policy[1].group == (typed,)
    assert plan.model.revision == "1.10"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (PLAN, "utf-8-sig"),
        (PLAN, "utf-16"),
        (PLAN, "utf-16-le"),
        (PLAN, "cp1252"),
        (PLAN.replace("\n", "\r\n"), "utf-8"),
        (PLAN.replace("\n  ", "\n\u00a0\u00a0"), "utf-8"),
        (PLAN.replace("true", "Yes"), "utf-8"),
        (PLAN.replace("0.80", '"0.8"'), "utf-8"),
        (PLAN.replace("0.80", ".8"), "utf-8"),
        ("---\n# a comment\n" + PLAN + "evidence:\n", "utf-8"),
        (PLAN.replace("    tool: fairlearn", "    <<: {tool: fairlearn, label: overridden}"), "utf-8"),
    ],
)
def test_a_plan_as_people_save_it_reads_like_the_clean_one(read, text, encoding):
    assert read(text, encoding) == read(PLAN)


def test_one_value_where_a_list_belongs_is_a_list_of_one(read):
    assert read(rule("metric: tpr, by: race, floor: 0.5")).policy[1].by == ("race",)


def test_a_rule_takes_the_attributes_in_any_order(read):
    plan = read(rule("metric: tpr, by: [sex, race], group: [F, Asian], floor: 0.5"))
    assert (plan.policy[1].by, plan.policy[1].group) == (("race", "sex"), ("Asian", "F"))


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (PLAN.replace("sensitive", "sensitve"), 8, 'Did you mean "sensitive"?'),
        (PLAN.replace("policy", "polcy"), 11, 'Did you mean "policy"?'),
        (PLAN.replace("action:", "acton:"), 12, 'Did you mean "action"?'),
        (PLAN.replace("fairlearn", "fairlean"), 4, 'Did you mean "fairlearn"?'),
        (PLAN.replace("accuracy", "acuracy"), 12, 'Did you mean "accuracy"?'),
        (PLAN.replace("check: lending", "check: lendng"), 12, 'Did you mean "lending"?'),
        (PLAN.replace("block-release", "block"), 12, "block-release"),
        (PLAN.replace("0.80", "80%"), 12, "must be a number"),
        (PLAN.replace("0.80", ".nan"), 12, "must be a number"),
        (PLAN.replace("floor: 0.80, ", ""), 12, "Give it a floor"),
        (PLAN.replace("    rationale: Wrongful denial is the harm, café or not.\n", ""), None, "rationale"),
        (PLAN.replace("    label: repaid", "    label: repaid\n    label: other"), 7, "already given on line 6"),
        (PLAN.replace("    label", "\tlabel"), 6, "use spaces"),
        (PLAN.replace("predictions.csv", "{revision}.csv"), 5, "quotes"),
        (PLAN.replace(", revision: 1.10", ""), 1, "--revision"),
        (rule("metric: tpr, by: [age], floor: 0.5"), 13, "by: [race]"),
        (rule("metric: demographic_parity_difference, ceiling: 0.1"), 13, "by: [race]"),
        (rule("metric: tpr_difference, by: [race], ceiling: 0.1"), 13, "floor: -0.1 and ceiling: 0.1"),
        (rule("metric: tpr, group: [Asian], floor: 0.5"), 13, "one value for each attribute"),
        (PLAN + "declare: " + "[" * 5000, 13, "deeper than 32"),
        (PLAN + "declare: &a {b: *a}", 13, "anchors and aliases"),
    ],
)
def test_a_fault_names_its_line_and_the_way_out(read, text, line, words):
    with pytest.raises(InputError) as raised:
        read(text)
    assert str(raised.value).startswith(f"plan.yaml line {line}:" if line else "plan.yaml line ")
    assert words in str(raised.value)


def test_aliases_cannot_unfold_without_bound(read):
    levels = "".join(f"  l{n}: &l{n} [{', '.join([f'*l{n - 1}'] * 9)}]\n" for n in range(1, 12))
    with pytest.raises(InputError, match="50,000 values"):
        read(PLAN + "declare:\n  l0: &l0 [x]\n" + levels)


@pytest.mark.parametrize("text", ["", "a,b\n1,2\n", "- 1\n", "\0\1\2\3", "#" * (1 << 21)])
def test_a_file_that_is_no_plan_points_to_init(read, text):
    with pytest.raises(InputError, match="trigpoint init"):
        read(text)


def test_a_typed_key_is_refused_and_not_repeated(read):
    with pytest.raises(InputError, match="api_key_env") as raised:
        read(PLAN.replace("    label", "    api_key: sk-planted-123\n    label"))
    assert "planted" not in str(raised.value)


@pytest.mark.parametrize(
    ("revision", "file"), [("v1; rm x", "v1; rm x"), ("../x", "..%2Fx"), ("..", "%2E%2E"), ("{window}", "{window}")]
)
def test_a_revision_stays_text_in_a_path(read, probe, revision, file):
    text = (
        'model: {id: m}\nchecks:\n  a: {tool: probe, data: "{revision}", served_as: "{revision}", prompt: "{revision}"}'
    )
    check = read(text, revision=revision).checks["a"]
    assert (check.data, check.served_as, check.prompt) == (file, revision, "{revision}")
