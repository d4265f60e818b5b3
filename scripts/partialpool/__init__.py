"""Partially pooled estimates for grouped data, sampled by Stan and verified analytically."""
