import pytest

from anonopt.operators.projection.publishing import ProjectionOperator
from anonopt.privacy import noise


@pytest.fixture(autouse=True, scope="module")
def quick():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(noise, "has_opendp", lambda: False)
        patch.setattr(ProjectionOperator, "finalists", 1)
        yield
