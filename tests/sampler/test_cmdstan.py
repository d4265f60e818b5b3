import pytest

from partialpool.errors import UserError
from partialpool.sampler.toolchain.cmdstan import provide_cmdstan


def fake_cmdstan(home, version):
    (home / "bin").mkdir(parents=True)
    (home / "bin/stanc").touch()
    (home / "makefile").write_text(f"CMDSTAN_VERSION := {version}\n")
    return home


def test_the_config_comes_before_the_variable_and_neither_installs(tmp_path, monkeypatch):
    monkeypatch.setenv("PARTIALPOOL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CMDSTAN", str(fake_cmdstan(tmp_path / "variable", "2.37.0")))
    assert provide_cmdstan().version == "2.37.0"
    assert provide_cmdstan(fake_cmdstan(tmp_path / "config", "2.38.1")).version == "2.38.1"
    assert not (tmp_path / "cache").exists()


def test_an_old_or_absent_cmdstan_is_refused(tmp_path):
    with pytest.raises(UserError, match="not a built CmdStan"):
        provide_cmdstan(tmp_path)
    with pytest.raises(UserError, match=r"older than 2\.37"):
        provide_cmdstan(fake_cmdstan(tmp_path / "old", "2.9.0"))
