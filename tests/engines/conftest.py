from tests.support.classics import rats, schools  # noqa: F401
