"""Measurements, whose means, coefficients and group effects all integrate out."""
