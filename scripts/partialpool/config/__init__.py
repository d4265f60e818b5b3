"""The validated configuration. The Snakefile imports this, so it imports nothing heavy."""

from partialpool.config.analysis import Analysis, Names
from partialpool.config.loading import Config, load_config

__all__ = ["Analysis", "Config", "Names", "load_config"]
