# Snakemake reads this unless --workflow-profile names another, so a bare `snakemake` works.
cores: all
keep-going: true # one failed analysis does not stop the others
rerun-incomplete: true # redo what a killed run left unfinished
scheduler: greedy # the default starts a solver for every decision
quiet: host # no banner
