"""Numerical integration on arrays and callables. Nothing here knows of a model or an engine."""
