"""Counts with normal effects on the logit or log scale, which have no closed form."""
