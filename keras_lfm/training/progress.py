"""Training's progress, as a Keras callback."""

from typing import Any

import keras

from keras_lfm.training.meter import Meter


class ReportProgress(keras.callbacks.Callback):
    """Advances `meter` at each step, and says in one line how the last epoch did."""

    def __init__(self, meter: Meter, epochs: int) -> None:
        super().__init__()
        self._meter, self._epochs = meter, epochs
        self._line = ""

    def on_train_batch_end(self, batch: int, logs: dict[str, Any]) -> None:
        self._meter.advance()

    def on_epoch_end(self, epoch: int, logs: dict[str, Any]) -> None:
        self._line = f"Epoch {epoch + 1:2}/{self._epochs}  loss {logs['loss']:.3f}"
        if "val_micro_f1" in logs:
            self._line += f"  validation micro-F1 {100 * logs['val_micro_f1']:.1f}"

    def on_train_end(self, logs: dict[str, Any] | None = None) -> None:
        self._meter.say(f"{self._meter.title}.  {self._line}")
