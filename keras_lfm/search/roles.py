"""Whether this process searches alone, or is one of KerasTuner's chief and workers."""

import os

from keras_lfm.errors import SettingsError

_VARIABLES = ("KERASTUNER_ORACLE_IP", "KERASTUNER_ORACLE_PORT", "KERASTUNER_TUNER_ID")


def chief_address() -> str | None:
    if _VARIABLES[0] not in os.environ:
        return None
    if missing := [name for name in _VARIABLES if not os.environ.get(name)]:
        raise SettingsError(f"A search with workers needs {' and '.join(missing)} to be set too.")
    host, port = (os.environ[name] for name in _VARIABLES[:2])
    if not (port.isdecimal() and 0 < int(port) < 2**16):
        raise SettingsError(f"{_VARIABLES[1]} must be from 1 to 65535. Received: {port!r}")
    return f"{host}:{port}"


def is_chief() -> bool:
    return chief_address() is not None and "chief" in os.environ[_VARIABLES[2]]


def is_worker() -> bool:
    return chief_address() is not None and not is_chief()
