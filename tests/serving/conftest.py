import pytest

from keras_lfm.serving.servable import load_servable
from tests.serving.support import StubServable, serving


@pytest.fixture(scope="session")
def exported(classifier, tmp_path_factory):
    """The one version of an export."""
    return classifier.export(tmp_path_factory.mktemp("exported"))


@pytest.fixture(scope="session")
def classifier_client(saved_classifier):
    """With a worker process, which answers the large requests."""
    with serving(load_servable(saved_classifier), single_process=False) as client:
        yield client


@pytest.fixture(scope="session")
def savedmodel_client(exported):
    with serving(load_servable(exported)) as client:
        yield client


@pytest.fixture(params=[pytest.param("classifier", marks=pytest.mark.backend), "savedmodel"])
def client(request):
    """A client of each kind of model in turn."""
    return request.getfixturevalue(f"{request.param}_client")


@pytest.fixture
def stub():
    return StubServable()


@pytest.fixture
def stub_client(stub):
    with serving(stub) as client:
        yield client
        stub.release.set()
