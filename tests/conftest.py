import os
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
os.environ.setdefault("JAX_DEFAULT_MATMUL_PRECISION", "highest")  # On a GPU too.

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="module", autouse=True)
def own_environment():
    """A local Dask cluster sets OMP_NUM_THREADS=1, which would hold later tests to one thread."""
    with mock.patch.dict(os.environ):
        yield
