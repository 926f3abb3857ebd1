from tests.council.conftest import endpoint

__all__ = ["endpoint"]
