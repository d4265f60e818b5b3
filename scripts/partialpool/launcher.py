"""The `partialpool` command: lay out a project, or run the packaged workflow with Snakemake."""

import argparse
import gc
import os
import platform
import shutil
import sys
from pathlib import Path

from partialpool import __doc__ as description
from partialpool.errors import UserError
from partialpool.locations import workflow_folder
from partialpool.sampler.toolchain.errors import NO_WINDOWS
from partialpool.version import VERSION
from partialpool.workflow.client import ONE_THREAD, SERVER

STARTER_FILES = (
    "config/config.yaml",
    "config/README.md",
    "config/schema.json",
    "data/README.md",
    "data/eight_schools.csv",
    "data/rat_tumours.csv",
)


def snakefile() -> str:
    """For the `module` statement of another workflow."""
    return str(workflow_folder() / "Snakefile")


def init(folder: Path) -> None:
    for name in STARTER_FILES:
        target = folder / name
        if os.path.lexists(target):
            print(f"kept   {target}")
        else:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(workflow_folder() / name, target)
            print(f"wrote  {target}")
    print(f"Next: `partialpool run`{'' if folder == Path() else f' in {folder}'}.")


def run(arguments: list[str]) -> None:
    """Snakemake runs in this process, so signals and the exit status are its own."""
    if platform.system() == "Windows":
        sys.exit(NO_WINDOWS)
    SERVER.start()  # first of all, so that it and Snakemake make their imports side by side
    os.environ.update(ONE_THREAD)  # Snakemake imports NumPy, whose idle threads would spin
    gc.disable()  # imports leave no garbage worth the search
    # Snakemake reads these before the Snakefile can, and would not say on which line they fail.
    finder = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    finder.add_argument("--configfile", "--configfiles", nargs="*", default=[])
    try:
        for path in finder.parse_known_args(arguments)[0].configfile:
            from partialpool.config.files import read_config_file  # slow to import

            read_config_file(path)
    except UserError as error:
        sys.exit(str(error))
    from snakemake import cli

    gc.freeze()
    gc.enable()
    sys.argv = ["snakemake", f"--snakefile={snakefile()}", *arguments]
    cli.main()


def main() -> None:
    if sys.argv[1:2] == ["run"]:
        run(sys.argv[2:])
    parser = argparse.ArgumentParser(prog="partialpool", description=description)
    parser.add_argument("--version", action="version", version=f"partialpool {VERSION}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    starter = commands.add_parser("init", help="write the example config/ and data/ into DIR")
    starter.add_argument("folder", nargs="?", default=Path(), type=Path, metavar="DIR")
    commands.add_parser("run", help="run config/config.yaml; any arguments go to Snakemake")
    arguments = parser.parse_args()
    if arguments.command == "init":
        try:
            init(arguments.folder)
        except OSError as error:
            sys.exit(f"Nothing more was written. {error.strerror}: {error.filename}")
    else:
        parser.print_help()
