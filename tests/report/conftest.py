from tests.support.browsers import page, window  # noqa: F401  They are fixtures.
