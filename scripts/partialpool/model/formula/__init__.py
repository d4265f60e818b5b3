"""lme4's formulas. They are parsed and interpreted here, and never run as Python.

The formula libraries evaluate calls as Python, and are too slow to import for the Snakefile.
"""
