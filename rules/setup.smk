# Validate the config and make the plan that rules are written with.

import gc
import shlex
import sys
from pathlib import Path

from partialpool.config import load_config
from partialpool.engines.choice import choose_engine
from partialpool.errors import UserError
from partialpool.workflow.planning.plan import Plan
from partialpool.workflow.planning.resources import FITTING

gc.freeze()  # Snakemake's own modules; searching them for garbage is a tenth of a short run

# Snakemake would merge a user's analyses with these, so they are loaded only in their absence.
if "analyses" not in config and Path("config/config.yaml").exists():

    configfile: "config/config.yaml"


if not config:
    sys.exit("There is no config/config.yaml here. Run `partialpool init`, or give --configfile.")

try:
    plan = Plan(
        load_config(config),
        root=Path(str(workflow.current_basedir)).parent,
        locate=workflow.modifier.path_modifier.replace_prefix,
        is_made=lambda path: any(rule.is_producer(path) for rule in workflow.rules),
    )
except UserError as error:
    sys.exit(str(error))

# Snakemake pastes this path into shell commands unquoted, which a space in it would break.
if Path(sys.executable).exists():
    sys.executable = shlex.quote(sys.executable)


wildcard_constraints:
    analysis=plan.pattern(),


def work(*stages):
    return [f"results/{{analysis}}/work/{stage}" for stage in stages]


def keys(analysis, *names):
    found = {name: getattr(analysis, name) for name in names}
    return found | {"by": next(iter(analysis.by), None)} if "by" in found else found


def is_log_ratio(analysis):
    return analysis.measure in ("log_odds_ratio", "log_risk_ratio")


def whole_analysis(analysis):
    written = analysis.model_dump(mode="json", exclude_unset=True, exclude={"recover", "calibrate"})
    return {"analysis": written}


VERIFIED = work("data", "sample", "analytic", "verify")
EXPLAINED = VERIFIED + work("decide", "pooling", "findings")
