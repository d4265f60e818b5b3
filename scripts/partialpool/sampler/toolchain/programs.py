"""Compile each Stan program once per content, flags and CmdStan."""

import hashlib
import logging
import os
import platform
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from partialpool.sampler.toolchain.cache import cache_folder, exclusive
from partialpool.sampler.toolchain.cmdstan import CmdStan, installed_cmdstan, provide_cmdstan
from partialpool.sampler.toolchain.errors import ToolchainError
from partialpool.sampler.toolchain.sources import program_files, source_of

log = logging.getLogger(__name__)

# Through these a shell could slip in -march=native, and the program would die on other CPUs.
_BUILD_VARIABLES = ("CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKEFLAGS", "MFLAGS")
_OPTIMISED = ("--O1",)  # gradients take about a sixth less time
_ON_MACOS = "\nThe compiler needs Apple's command-line tools: run `xcode-select --install`."


@dataclass(frozen=True)
class Program:
    executable: Path
    cmdstan_version: str


def provide_program(name: str, own: str | Path | None = None) -> Program:
    """A program of stan/, such as "joint/binomial", built by the CmdStan `own` or the usual one."""
    try:
        cmdstan = provide_cmdstan(own)
        return Program(compile_program(source_of(name), cmdstan), cmdstan.version)
    except OSError as error:  # such as a read-only cache, or no `make` for the user's own CmdStan
        raise ToolchainError(
            f"{name}.stan could not be compiled into {cache_folder()}: {error}. The variable "
            "PARTIALPOOL_CACHE names another folder."
        ) from error


def is_provided(name: str, own: str | Path | None = None) -> bool:
    """Whether `provide_program` would find all that it needs, and install or compile nothing."""
    try:
        cmdstan = installed_cmdstan(own)
    except ToolchainError:
        return False
    return cmdstan is not None and _cache_entry(source_of(name), cmdstan)[1].exists()


def compile_program(
    source: Path, cmdstan: CmdStan | None = None, stanc_flags: Sequence[str] = _OPTIMISED
) -> Path:
    """The cached executable of this program, compiled now if there is none."""
    cmdstan = cmdstan or provide_cmdstan()
    contents, executable = _cache_entry(source, cmdstan, stanc_flags)
    if not executable.exists():
        with exclusive(executable.parent):
            if not executable.exists():
                log.info("compiling %s, once for all your projects", source.name)
                _build(contents, cmdstan, stanc_flags, executable)
    return executable


def _cache_entry(
    source: Path, cmdstan: CmdStan, stanc_flags: Sequence[str] = _OPTIMISED
) -> tuple[dict[str, bytes], Path]:
    """The program's files, and where its executable belongs."""
    contents = {name: path.read_bytes() for name, path in program_files(source).items()}
    key = _key(contents, cmdstan, stanc_flags)
    return contents, cache_folder() / "programs" / f"{source.stem}-{key}" / source.stem


def _key(contents: dict[str, bytes], cmdstan: CmdStan, stanc_flags: Sequence[str]) -> str:
    local = cmdstan.home / "make" / "local"
    settings = local.read_bytes() if local.exists() else b""
    # The executable loads TBB from its CmdStan, so that folder is part of what it is.
    toolchain = (str(cmdstan.home), cmdstan.version, settings, platform.machine())
    described = repr((sorted(contents.items()), tuple(stanc_flags), toolchain))
    return hashlib.sha256(described.encode()).hexdigest()[:16]


def _build(
    contents: dict[str, bytes], cmdstan: CmdStan, stanc_flags: Sequence[str], executable: Path
) -> None:
    # Neither make nor stanc copes with a space in a path, so they work on a copy.
    with tempfile.TemporaryDirectory(prefix="partialpool-") as scratch:
        for name, content in contents.items():
            copy = Path(scratch, name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        program = f"{executable.name}.stan"
        flags = [f"--include-paths={scratch}", f"--filename-in-msg={program}", *stanc_flags]
        built = Path(scratch, executable.name)
        # conda-forge's make/local names this folder unquoted, by a path that may have a space.
        tbb = ["TBB_INC=../../include"] if cmdstan.prefix else []
        outcome = subprocess.run(
            ["make", f"STANCFLAGS={' '.join(flags)}", *tbb, str(built)],
            cwd=cmdstan.home,
            env=_environment(cmdstan),
            capture_output=True,
            text=True,
            errors="replace",
        )
        if outcome.returncode:
            said = outcome.stderr.strip()[-3000:]
            cure = _ON_MACOS if platform.system() == "Darwin" else ""
            raise ToolchainError(f"{program} did not compile:\n{said}{cure}")
        executable.parent.mkdir(exist_ok=True)
        Path(shutil.copy(built, executable.with_suffix(".partial"))).replace(executable)


def _environment(cmdstan: CmdStan) -> dict[str, str]:
    environment = {key: value for key, value in os.environ.items() if key not in _BUILD_VARIABLES}
    if cmdstan.prefix:
        tools = cmdstan.prefix / "bin"
        compilers = [*tools.glob("*-conda-*-c++"), *tools.glob("*-apple-*-clang++")]
        environment["CXX"] = compilers[0].name
        environment["PATH"] = f"{tools}{os.pathsep}{environment.get('PATH', os.defpath)}"
    return environment
