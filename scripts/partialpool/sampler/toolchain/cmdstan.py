"""Provide CmdStan: the user's own if they name one, otherwise conda-forge's."""

import logging
import os
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from partialpool.sampler.toolchain.cache import cache_folder, exclusive
from partialpool.sampler.toolchain.errors import NO_WINDOWS, ToolchainError

log = logging.getLogger(__name__)

RELEASE = "2.39"
OLDEST = (2, 37)  # that cmdstanpy can run


@dataclass(frozen=True)
class CmdStan:
    home: Path  # holds the makefile
    version: str
    prefix: Path | None = None  # conda-forge's, with its own compiler and make

    @property
    def stanc(self) -> Path:
        return self.home / "bin" / "stanc"


def provide_cmdstan(own: str | Path | None = None) -> CmdStan:
    """`own`, else the one that CMDSTAN names, else the cached one. Only installing is online."""
    if found := installed_cmdstan(own):
        return found
    with exclusive(_prefix()):
        if not (_prefix() / "complete").exists():
            # A conda prefix cannot be moved, so it is built in place and marked afterwards.
            shutil.rmtree(_prefix(), ignore_errors=True)
            _install(_prefix())
            _escape_spaces(_prefix())
            (_prefix() / "complete").touch()
    return provide_cmdstan()


def _prefix() -> Path:
    return cache_folder() / f"cmdstan-{RELEASE}"


def installed_cmdstan(own: str | Path | None = None) -> CmdStan | None:
    """As `provide_cmdstan`, but None where that would install it."""
    if platform.system() == "Windows":
        raise ToolchainError(NO_WINDOWS)
    own = own or os.environ.get("CMDSTAN")
    if own:
        home = Path(own).expanduser().absolute()
        return CmdStan(home, _version(home))
    home = _prefix() / "bin" / "cmdstan"
    return CmdStan(home, _version(home), _prefix()) if (_prefix() / "complete").exists() else None


def _version(home: Path) -> str:
    makefile = home / "makefile"
    cure = "Correct or remove the CMDSTAN variable or the config's `cmdstan` key."
    if not (makefile.is_file() and (home / "bin" / "stanc").is_file()):
        raise ToolchainError(
            f"{home} is not a built CmdStan: it lacks makefile or bin/stanc. {cure}"
        )
    found = re.search(r"CMDSTAN_VERSION\s*:=\s*((\d+)\.(\d+)\S*)", makefile.read_text("utf-8"))
    if not found or (int(found[2]), int(found[3])) < OLDEST:
        raise ToolchainError(f"The CmdStan in {home} is older than {OLDEST[0]}.{OLDEST[1]}. {cure}")
    return found[1]


def _install(prefix: Path) -> None:
    log.info("installing CmdStan %s from conda-forge into %s", RELEASE, prefix)
    command = [sys.executable, "-P", "-m", f"{__package__}.install", f"cmdstan {RELEASE}.*"]
    done = subprocess.run([*command, prefix], capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = done.stderr.strip() or f"the installer ended with status {done.returncode}."
        raise ToolchainError(
            f"CmdStan could not be installed into {prefix}: {said}\n"
            "This step needs the network and 2 GB of disk, once. Or set CMDSTAN to a CmdStan of "
            "your own, or PARTIALPOOL_CACHE to a folder with more room. For a conda mirror or a "
            "proxy, see docs/install.md."
        )


def _escape_spaces(prefix: Path) -> None:
    """GCC's specs name the prefix unquoted, so the linker would take a space for its end."""
    for specs in prefix.glob("lib/gcc/*/*/specs"):
        path = os.fsencode(prefix)
        specs.write_bytes(specs.read_bytes().replace(path, path.replace(b" ", b"\\ ")))
