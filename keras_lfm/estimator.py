"""scikit-learn's estimator protocol for `AspectClassifier`. Only scikit-learn's calls import it."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, Self

from keras_lfm.metrics import Scores
from keras_lfm.settings import Settings


class Estimator:
    """Lets `clone`, `cross_val_score` and `GridSearchCV` treat the settings as parameters."""

    settings: Settings
    evaluate: Callable[..., Scores]
    _state: object

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the settings by name."""
        return asdict(self.settings)

    def set_params(self, **changes: Any) -> Self:
        """Change settings for the next `fit`."""
        self.settings = Settings.from_mapping(self.get_params() | changes)
        return self

    def score(self, data: Any, labels: Any = None) -> float:
        """Return the micro-F1 of `evaluate`, which scikit-learn's searches maximise."""
        return self.evaluate(data, labels).micro_f1

    def __repr__(self) -> str:
        usual = asdict(Settings())
        changes = (f"{k}={v!r}" for k, v in self.get_params().items() if v != usual[k])
        return f"{type(self).__name__}({', '.join(changes)})"

    def __sklearn_is_fitted__(self) -> bool:
        return self._state is not None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        # Not a "classifier" to scikit-learn, which would then want one class for each text.
        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False, multi_output=True),
            input_tags=InputTags(one_d_array=True, two_d_array=False, string=True),
        )
