"""Sharing each batch out among several devices, through `keras.distribution`."""

import keras

from keras_lfm.common.messages import logger
from keras_lfm.errors import SettingsError


def use_all_devices() -> None:
    """Make the models that are built from now on data-parallel."""
    if (backend := keras.config.backend()) != "jax":
        raise SettingsError(f"Data-parallel training needs --backend jax. Received: {backend}")
    distribution = keras.distribution.DataParallel()
    keras.distribution.set_distribution(distribution)
    logger.info("Devices that share each batch: %d.", distribution.num_model_replicas)


def shareable_rows(rows: int) -> int:
    """`rows`, rounded up so that each device gets as many. JAX refuses any other batch."""
    distribution = keras.distribution.distribution()
    devices = distribution.num_model_replicas if distribution else 1
    return rows + -rows % devices
