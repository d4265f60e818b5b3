"""The analytic route: an engine's posterior by numerical integration, with no Markov chain."""
