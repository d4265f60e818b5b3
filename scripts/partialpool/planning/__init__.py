"""What the Snakefile needs in order to plan a run and to close it. Nothing here is slow to import."""
