"""The likelihood of each two-arm comparison, as a function of its effect alone."""
