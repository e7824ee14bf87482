import keras
import keras_tuner
import pytest

from keras_lfm import AspectHyperModel, Settings, SettingsError
from keras_lfm.metrics import choose_threshold, decide, score
from keras_lfm.models.inference import predict_ids
from keras_lfm.workflows.tune.plan import SearchSpace
from tests.tiny import TINY, tiny_examples

pytestmark = pytest.mark.filterwarnings("ignore:Skipping variable loading for optimizer")


def hypermodel(**space):
    settings = Settings(**{**TINY, "epochs": 2, "learning_rate": 0.05})
    return AspectHyperModel(tiny_examples(), space=SearchSpace(**space), settings=settings)


@pytest.mark.backend
def test_a_stock_tuner_finds_and_reloads_the_model_that_it_scored(tmp_path):
    ours = hypermodel(num_kernels=[4], num_chunks=[2, 5])
    tuner = keras_tuner.RandomSearch(ours, ours.objective, max_trials=1, directory=tmp_path)
    steps = []
    counter = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda step, logs: steps.append(step)
    )
    tuner.search(batch_size=64, callbacks=[counter], verbose=0)
    assert max(steps) == len(ours.corpus.train) // 64
    [trial] = tuner.oracle.get_best_trials()
    assert ours.settings_for(trial.hyperparameters).num_chunks == 2

    validation = ours.corpus.validation
    probabilities = predict_ids(tuner.get_best_models()[0], ours.corpus.validation_ids)
    predicted = decide(probabilities, choose_threshold(probabilities, validation.labels))
    assert 0 < trial.score == score(validation.labels, predicted, validation.aspects).micro_f1


def test_stock_hyperband_continues_its_best_trials(tmp_path):
    ours = hypermodel(num_kernels=[4, 5], num_chunks=[2, 3, 5])
    tuner = keras_tuner.Hyperband(
        ours, ours.objective, max_epochs=2, factor=2, seed=1, directory=tmp_path
    )
    tuner.oracle.max_trials = 3
    tuner.search(verbose=0)
    trials = tuner.oracle.trials.values()
    assert {trial.status for trial in trials} == {"COMPLETED"}
    assert [trial.hyperparameters["tuner/initial_epoch"] for trial in trials] == [0, 0, 1]


@pytest.mark.parametrize(
    ("objective", "arguments", "message"),
    [
        (keras_tuner.Objective("val_microf1", "max"), {}, "one of val_micro_f1, .* 'val_microf1'"),
        (["val_loss", "val_accuracy"], {}, "Received: 'val_accuracy'"),
        ("val_loss", {"validation_split": 0.2}, "holds the data.* validation_split"),
    ],
)
def test_a_mistake_ends_a_search_before_training(objective, arguments, message, tmp_path):
    ours = hypermodel(num_kernels=[4], num_chunks=[2, 3])
    tuner = keras_tuner.RandomSearch(ours, objective, directory=tmp_path)
    with pytest.raises(SettingsError, match=message):
        tuner.search(verbose=0, **arguments)
    assert len(tuner.oracle.trials) == 1
    assert not list(tmp_path.rglob("*.h5"))
