"""Checks of the model against the data, and of the answer against the priors."""
