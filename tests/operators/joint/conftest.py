from tests.operators.projection.conftest import quick  # noqa: F401
