"""The class of our networks. It is here so that importing the layers registers it with Keras."""

from typing import Any

import keras

from keras_lfm.errors import SettingsError
from keras_lfm.layers.common import Tensor


@keras.saving.register_keras_serializable(package="keras_lfm")
class AspectModel(keras.Model):
    """A functional model that knows its labels have an axis of aspects, which Keras does not."""

    def compute_loss(
        self,
        x: Tensor = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        # Keras would line one weight a text up with the aspects.
        if sample_weight is not None:
            sample_weight = keras.ops.reshape(sample_weight, (keras.ops.shape(y_pred)[0], -1))
        return super().compute_loss(x, y, y_pred, sample_weight, training)

    def fit(self, *args: Any, class_weight: Any = None, **kwargs: Any) -> keras.callbacks.History:
        if class_weight is not None:
            raise SettingsError(
                "Keras's class_weight takes one class a text, and here each aspect has its own. "
                "Weigh the cells instead: sample_weight=np.array([1, 2, 3, 2])[labels], for nil, "
                "positive, negative and neutral."
            )
        return super().fit(*args, **kwargs)
