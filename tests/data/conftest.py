import pytest

from partialpool.config import load_config
from partialpool.data import read_datasets
from partialpool.errors import UserError


@pytest.fixture
def reading(tmp_path):
    """Writes text or bytes to a file, unless given a path, and gives the validated keys."""

    def make(content, name="data.csv", **keys):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        analysis = {"data": str(path), "group": "g", **keys}
        return load_config({"analyses": {"a": analysis}}).analyses["a"].reading()

    return make


@pytest.fixture
def read(reading):
    def run(content, **keys):
        data = read_datasets(reading(content, **keys))[()]
        if isinstance(data, UserError):
            raise data
        return data

    return run


@pytest.fixture
def refusal(read):
    def run(content, **keys):
        with pytest.raises(UserError) as caught:
            read(content, **keys)
        return str(caught.value)

    return run
