"""The description of a model, its rows as numbers, its likelihoods and its priors."""
