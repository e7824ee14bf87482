import sys

import ablation
import numpy as np
import pytest
from ablation_plan import all_experiments
from ablation_report import mean_and_margin


def test_rare_f1_counts_only_the_rarest_third_of_the_pairs():
    # Of the three pairs that training saw, the second aspect's negative is the rarest.
    train = np.array([[1, 1], [1, 1], [1, 2]])
    gold = np.array([[1, 2], [1, 2], [0, 1], [0, -1]])
    predicted = np.array([[2, 2], [2, 0], [1, 2], [0, 2]])
    assert ablation.rare_f1(train, gold, predicted) == 0.5


def test_the_margin_is_students():
    assert mean_and_margin(np.array([1.0, 2, 3])) == pytest.approx((2, 4.303 / 3**0.5), abs=1e-3)


def test_it_resumes_after_a_torn_row_and_reports_paired_differences(tmp_path, monkeypatch, capsys):
    measured = []

    def measure(experiment):
        measured.append(experiment)
        f1 = 0.5 + experiment.seed / 10 + 0.02 * (experiment.change == "variant=lfm")
        return dict(zip(ablation.COLUMNS, (*experiment, f1, f1, f1, f1, 1000, 1), strict=True))

    results = tmp_path / "results.csv"
    monkeypatch.setattr(ablation, "measure", measure)
    monkeypatch.setattr(sys, "argv", ["ablation.py", f"--results={results}", "--options"])
    ablation.main()
    assert sorted(measured) == sorted(set(all_experiments(with_options=True)))
    assert "| `lfm` | 1,000 | 62.0 (+2.0 ± 0.0) |" in capsys.readouterr().out

    count = len(measured)
    results.write_bytes(results.read_bytes()[:-12])
    ablation.main()
    assert measured[count:] == [measured[count - 1]]
