import asyncio
import platform
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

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


def test_windows_is_told_where_to_go(monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    with pytest.raises(UserError, match="WSL"):
        provide_cmdstan()


def test_a_sites_mirror_is_asked_for_cmdstan(tmp_path, monkeypatch):
    asked = []

    async def as_in_a_notebook():
        provide_cmdstan()

    class EmptyMirror(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), EmptyMirror) as mirror:
        Thread(target=mirror.serve_forever, daemon=True).start()
        (tmp_path / "rattler").mkdir()
        (tmp_path / "rattler/config.toml").write_text(
            '[mirrors]\n"https://conda.anaconda.org/conda-forge" = '
            f'["http://127.0.0.1:{mirror.server_port}/ours"]\n'
        )
        folders = ("XDG_CONFIG_HOME", "PARTIALPOOL_CACHE", "RATTLER_CACHE_DIR")
        variables = dict.fromkeys(folders, str(tmp_path)) | {"CMDSTAN": "", "no_proxy": "127.0.0.1"}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(UserError, match="CmdStan could not be installed"):
            asyncio.run(as_in_a_notebook())
        mirror.shutdown()
    assert asked and all(path.startswith("/ours/") for path in asked)
