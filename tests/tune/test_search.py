"""The search's logic, with a formula in the place of training."""

import json
import socket
from dataclasses import replace

import keras_tuner
import pytest

from keras_lfm import Examples, ModelError, Settings, SettingsError
from keras_lfm.training.corpus import prepare_corpus
from keras_lfm.workflows.tune.journal import Run, open_journal
from keras_lfm.workflows.tune.plan import METHODS, SearchPlan, SearchSpace
from keras_lfm.workflows.tune.trials import TrialTrainer
from keras_lfm.workflows.tune.tuner import search
from tests.tiny import TINY, tiny_examples

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

BASE = Settings(**{**TINY, "epochs": 9})
SPACE = SearchSpace(num_kernels=[4, 8, 10, 20], num_chunks=range(1, 7))
CORPUS = prepare_corpus(tiny_examples(), None, BASE)


def peaked(settings):
    return 0.9 - abs(settings.num_chunks - 4) / 20 - abs(settings.num_kernels - 20) / 100


def run_search(folder, trained, *, score=peaked, kill_at=None, trainer=None, **plan):
    class Formula(TrialTrainer):
        def run(self, settings):
            if len(trained) == kill_at:
                raise KeyboardInterrupt
            trained.append(settings)
            return Run(settings, score(settings), parameters=1, seconds=30)

    arguments = {"corpus": CORPUS, "base": BASE, "space": SPACE, **(trainer or {})}
    return search(Formula(**arguments), SearchPlan(**plan), folder)


def pair(settings):
    return settings.num_kernels, settings.num_chunks


def test_every_valid_pair_is_tried_once_and_no_other(tmp_path):
    trained = []
    results = run_search(tmp_path, trained, trials=100, seeds=1)
    valid = [(k, c) for k in SPACE.num_kernels for c in SPACE.num_chunks if 3 * k % c == 0]
    assert sorted(map(pair, trained)) == valid
    assert trained[0] == BASE
    assert pair(results.best) == (20, 4)


@pytest.mark.parametrize("method", METHODS)
def test_a_killed_search_resumes_to_the_same_end_without_repeats(tmp_path, method):
    plan = {"method": method, "trials": None if method == "hyperband" else 8}
    whole, resumed = [], []
    expected = run_search(tmp_path / "whole", whole, **plan)
    for kill_at in (4, len(whole) - 1):
        with pytest.raises(KeyboardInterrupt):
            run_search(tmp_path / "resumed", resumed, kill_at=kill_at, **plan)
    assert run_search(tmp_path / "resumed", resumed, **plan) == expected
    assert resumed == whole
    assert len(set(whole)) == len(whole)
    assert {settings.epochs for settings in whole} == ({1, 3, 9} if plan["trials"] is None else {9})
    assert all(run.settings.epochs == 9 for runs in expected.finalists.values() for run in runs)


def test_a_lucky_seed_does_not_win(tmp_path):
    def score(settings):
        return 0.95 if (*pair(settings), settings.seed) == (4, 1, 0) else peaked(settings)

    results = run_search(tmp_path, [], score=score, trials=100)
    assert pair(max(results.trials, key=lambda run: run.score).settings) == (4, 1)
    assert pair(results.best) == (20, 4)
    assert [len(runs) for runs in results.finalists.values()] == [3, 3, 3, 3]


@pytest.mark.parametrize(
    ("budget", "trials"),
    [({}, 20), ({"trials": 1}, 1), ({"minutes": 1.2}, 3), ({"minutes": 11}, 22)],
)
def test_the_budget_ends_the_search(tmp_path, budget, trials):
    space = replace(SPACE, also=["relation", "dropout"])
    assert len(run_search(tmp_path, [], trainer={"space": space}, **budget).trials) == trials


def test_the_default_settings_are_tried_even_outside_the_ranges(tmp_path):
    space = SearchSpace(num_kernels=[5], num_chunks=[5])
    results = run_search(tmp_path, [], trainer={"space": space}, score=lambda settings: 0.5)
    assert [pair(run.settings) for run in results.trials] == [pair(BASE), (5, 5)]
    assert results.best == BASE


def relabelled():
    train = CORPUS.train
    labels = train.labels.copy()
    labels[0, 0] = 3
    return replace(CORPUS, train=Examples(train.texts, train.aspects, labels))


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"trainer": {"corpus": relabelled()}}, "data"),
        ({"trainer": {"space": SearchSpace()}}, "ranges"),
        ({"trainer": {"base": replace(BASE, dropout=0.1)}}, "settings"),
        ({"method": "hyperband"}, "method"),
    ],
)
def test_another_search_is_not_mixed_in(tmp_path, change, named):
    run_search(tmp_path, [], trials=2)
    before = (tmp_path / "runs.jsonl").read_bytes()
    with pytest.raises(SettingsError, match=f"differs from this one in its {named}\\."):
        run_search(tmp_path, [], **change)
    assert (tmp_path / "runs.jsonl").read_bytes() == before


def test_a_torn_line_costs_one_run_and_a_torn_header_is_explained(tmp_path, capsys):
    first, again = [], []
    expected = run_search(tmp_path, first, trials=4, seeds=1)
    path = tmp_path / "runs.jsonl"
    path.write_bytes(path.read_bytes()[:-30])
    for _ in range(2):
        assert run_search(tmp_path, again, trials=4, seeds=1) == expected
    assert again == first[-1:]
    assert "is torn" in capsys.readouterr().err

    path.write_bytes(path.read_bytes()[9:])
    with pytest.raises(ModelError, match=r"first line of .* is damaged"):
        run_search(tmp_path, [])


def test_two_searches_cannot_share_a_folder(tmp_path):
    with open_journal(tmp_path, {}), pytest.raises(SettingsError, match="Another search"):
        run_search(tmp_path, [])


def test_a_failing_trial_is_left_out_and_not_repeated(tmp_path, capsys):
    def score(settings):
        if settings.num_kernels == 20:
            raise MemoryError("too large")
        return peaked(settings)

    results = run_search(tmp_path, [], score=score, trials=100)
    assert "A trial failed: MemoryError: too large" in capsys.readouterr().err
    assert {row["num_kernels"] for row in results.rows()} == {4, 8, 10}
    assert run_search(tmp_path, [], kill_at=0, trials=100) == results


def test_hyperband_goes_through_its_rounds_with_few_values(tmp_path):
    space = SearchSpace(num_kernels=[20], num_chunks=range(1, 6))
    results = run_search(tmp_path, [], trainer={"space": space}, method="hyperband")
    assert [run.settings.epochs for run in results.trials[1:]] == [1] * 5 + [3] * 2 + [9]
    assert pair(results.trials[-1].settings) == (20, 4)


def test_bayesian_search_learns_where_to_look(tmp_path):
    space = SearchSpace(num_kernels=range(20, 121, 20), num_chunks=range(1, 7))
    results = run_search(tmp_path, [], trainer={"space": space}, method="bayesian", trials=11)
    # By chance, a third of the trials would have one of the two best values of Kn.
    assert all(run.settings.num_kernels <= 40 for run in results.trials[-4:])


def test_a_chief_needs_no_workers_once_the_trials_are_done(tmp_path, monkeypatch):
    expected = run_search(tmp_path, [], trials=3)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        monkeypatch.setenv("KERASTUNER_ORACLE_IP", "127.0.0.1")
        monkeypatch.setenv("KERASTUNER_ORACLE_PORT", str(taken.getsockname()[1]))
        monkeypatch.setenv("KERASTUNER_TUNER_ID", "chief")
        assert run_search(tmp_path, [], trials=3) == expected
        with pytest.raises(SettingsError, match="Cannot listen at"):
            run_search(tmp_path, [], trials=4)


def test_the_files_say_what_was_found(tmp_path):
    results = run_search(tmp_path / "search", [], method="hyperband", trials=5)
    results.write(tmp_path)
    assert Settings(**json.loads((tmp_path / "best-settings.json").read_text())) == results.best
    assert (tmp_path / "trials.png").read_bytes().startswith(b"\x89PNG")
    [chosen] = [row for row in results.rows() if row["chosen"]]
    assert (chosen["epochs"], chosen["seeds"]) == (9, 3)
    assert chosen["mean_score"] == pytest.approx(peaked(results.best))


def test_a_variant_without_chunks_searches_only_the_kernels():
    hp = keras_tuner.HyperParameters()
    SPACE.draw(hp, replace(BASE, variant="traditional"))
    assert [entry.values for entry in hp.space] == [[4, 8, 10, 20], [BASE.num_chunks]]
