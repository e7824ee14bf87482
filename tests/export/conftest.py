import pytest


@pytest.fixture(scope="session")
def savedmodel(classifier, tmp_path_factory):
    """The first version of the tiny classifier."""
    return classifier.export(tmp_path_factory.mktemp("export") / "serving")
