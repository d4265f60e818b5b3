"""How replicates are split into jobs. The Snakefile imports this, so it imports nothing heavy."""

BATCH = 25  # fixed, so that asking for more replicates keeps the batches that are done


def batches(replicates: int) -> list[range]:
    return [range(start, min(start + BATCH, replicates)) for start in range(0, replicates, BATCH)]
