"""What the Snakefile needs to plan a run and to close it. Nothing here is slow to import."""
