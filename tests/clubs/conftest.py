from tests.bad_days.conftest import box  # noqa: F401
