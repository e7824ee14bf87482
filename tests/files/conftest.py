from tests.data.conftest import read

__all__ = ["read"]
