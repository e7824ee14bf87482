"""Whether this process searches alone, or is one of KerasTuner's chief and workers."""

import os

from keras_lfm.errors import SettingsError

_VARIABLES = ("KERASTUNER_ORACLE_IP", "KERASTUNER_ORACLE_PORT", "KERASTUNER_TUNER_ID")


def is_worker() -> bool:
    if _VARIABLES[0] not in os.environ:
        return False
    if missing := [name for name in _VARIABLES if not os.environ.get(name)]:
        raise SettingsError(f"A search with workers needs {' and '.join(missing)} to be set too.")
    return "chief" not in os.environ["KERASTUNER_TUNER_ID"]
