import pytest

import advord
from tests.cli.conftest import run  # noqa: F401


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "table"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return advord.read_table(path, **options)

    return read
