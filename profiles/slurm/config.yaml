# snakemake --workflow-profile slurm       (docs/cluster.md)
executor: slurm
jobs: 100
local-cores: 2 # for installing, compiling and copying, which stay on the login node
keep-going: true
rerun-incomplete: true
scheduler: greedy
quiet: host # no banner
retries: 2 # each retry doubles a job's memory and run time
latency-wait: 60 # for a network file system to show a job's outputs
slurm-init-seconds-before-status-checks: 5

# The short steps after sampling share one submission for each analysis.
groups:
  - verify=explain
  - decide=explain
  - pooling=explain
  - findings=explain
  - figures=explain
  - report=explain

# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition
