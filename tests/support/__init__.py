"""Data and fits that the tests share with the longer studies in benchmarks/."""
