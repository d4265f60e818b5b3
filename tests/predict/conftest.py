from tests.support.posteriors import any_engine, fit, rats, schools, simulated  # noqa: F401
