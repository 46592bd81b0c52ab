from tests.cli.conftest import cli, saved  # noqa: F401
