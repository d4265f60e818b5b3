import platform
import subprocess

import pytest

from partialpool.errors import UserError
from partialpool.sampler.toolchain import programs
from partialpool.sampler.toolchain.cmdstan import provide_cmdstan
from partialpool.sampler.toolchain.programs import compile_program
from partialpool.sampler.toolchain.sources import program_files


@pytest.fixture
def stan(tmp_path):
    folder = tmp_path / "a folder/stan"
    for name, text in {
        "joint/model.stan": "functions {\n  #include functions/outer.stanfunctions\n}\n",
        "functions/outer.stanfunctions": "#include functions/inner.stanfunctions\n",
        "functions/inner.stanfunctions": "real one() { return 1; }\n",
        "functions/unused.stanfunctions": "real two() { return 2; }\n",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def test_a_program_is_itself_and_what_it_includes(stan):
    assert set(program_files(stan / "joint/model.stan")) == {
        "model.stan",
        "functions/outer.stanfunctions",
        "functions/inner.stanfunctions",
    }


def test_a_missing_include_is_named(stan):
    (stan / "functions/inner.stanfunctions").unlink()
    with pytest.raises(UserError, match=r"outer\.stanfunctions includes functions/inner"):
        program_files(stan / "joint/model.stan")


def test_the_cache_key_follows_content_and_flags_alone(stan, tmp_path, monkeypatch):
    cmdstan = provide_cmdstan()
    monkeypatch.setenv("PARTIALPOOL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(programs, "_build", lambda *_: None)  # only the name is wanted
    first = compile_program(stan / "joint/model.stan", cmdstan)
    moved = stan.rename(tmp_path / "moved")
    (moved / "functions/unused.stanfunctions").write_text("// edited")
    assert compile_program(moved / "joint/model.stan", cmdstan) == first
    assert compile_program(moved / "joint/model.stan", cmdstan, ["--O0"]) != first
    (moved / "functions/inner.stanfunctions").write_text("real one() { return 1.0; }")
    assert compile_program(moved / "joint/model.stan", cmdstan) != first


def test_a_faulty_program_gives_stancs_message_and_caches_nothing(stan, tmp_path, monkeypatch):
    cmdstan = provide_cmdstan()
    monkeypatch.setenv("PARTIALPOOL_CACHE", str(tmp_path / "cache"))
    (stan / "functions/inner.stanfunctions").write_text("real one() { return nothing; }")
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    with pytest.raises(UserError, match=r"(?s)model\.stan did not compile.*nothing.*xcode-select"):
        compile_program(stan / "joint/model.stan", cmdstan)
    assert not list((tmp_path / "cache").glob("programs/*/*"))


def test_a_shells_flags_cannot_tie_a_program_to_this_cpu(monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-march=native")
    cmdstan = provide_cmdstan()
    flags = subprocess.check_output(
        ["make", "print-CXXFLAGS"], cwd=cmdstan.home, env=programs._environment(cmdstan), text=True
    )
    assert "-O3" in flags and "-march" not in flags
