# Validate the config, and make what the rules are written with.

import gc
import os
import platform
import sys
from pathlib import Path

from partialpool.config import load_config
from partialpool.config.files import read_config_file
from partialpool.errors import UserError
from partialpool.sampler.toolchain.cmdstan import provide_cmdstan
from partialpool.sampler.toolchain.errors import NO_WINDOWS
from partialpool.workflow import internals
from partialpool.workflow.console import Console
from partialpool.workflow.dispatch import BATCHED, Dispatcher, note_of, stamp_of
from partialpool.workflow.index import write_index
from partialpool.workflow.planning.plan import Plan
from partialpool.workflow.planning.resources import FITTING, STUDYING

gc.freeze()  # Snakemake's own modules; searching them for garbage is a tenth of a short run

if platform.system() == "Windows":
    sys.exit(NO_WINDOWS)

# False when another workflow uses this one as a module, and has its own config and console.
root = Path(str(workflow.current_basedir)).parent
is_standalone = workflow.main_snakefile == str(root / "Snakefile")


def checked(function, *arguments):
    """A fault that the user can mend ends the run with its message, before any job."""
    try:
        return function(*arguments)
    except UserError as error:
        sys.exit(str(error))


for path in workflow.configfiles if is_standalone else ():
    checked(read_config_file, path)  # Snakemake has read it, and kept the last of two equal keys

# Snakemake would merge a user's analyses with these, so they are loaded only in their absence.
if "analyses" not in config and Path("config/config.yaml").exists():
    checked(read_config_file, "config/config.yaml")

    configfile: "config/config.yaml"


if not config:
    sys.exit("There is no config/config.yaml here. Run `partialpool init`, or give --configfile.")

plan = Plan(
    checked(load_config, config),
    locate=workflow.modifier.path_modifier.replace_prefix,
    is_made=lambda path: any(rule.is_producer(path) for rule in workflow.rules),
    cores=internals.local_cores(workflow),
)
console = Console(plan, workflow, has_closing_lines=is_standalone)
steps = Dispatcher(plan, workflow, checkpoints, console)
internals.run_in_process(globals())
internals.honour_spared()
internals.quote_python()


wildcard_constraints:
    analysis=plan.pattern(),


def result(name):
    """The job itself sets aside or removes what it replaces, and only if a run made it."""
    return internals.spared(f"results/{{analysis}}/{name}")


def result_folder(name):
    return directory(result(name))


def shown(output, **options):
    """Also in the page of `snakemake --report`."""
    return report(output, category="{analysis}", **options)


def log_of(step):
    return f"results/{{analysis}}/logs/{step}.log"


VERIFIED = ("data", "sample", "analytic", "verify")
EXPLAINED = (*VERIFIED, "decide", "pooling", "findings")
