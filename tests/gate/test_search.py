"""Short seeded runs of benchmarks/unearned_passes.py."""

from benchmarks import unearned_passes


def test_a_worse_model_never_gets_exit_0_however_it_is_hidden():
    results = [unearned_passes.one_run(seed) for seed in range(150)]
    assert [str(result) for result in results if result.exit_code == 0] == []
    # A search that the readers refuse would not reach the gate.
    assert sum(result.exit_code == unearned_passes.REFUSED for result in results) < 15
