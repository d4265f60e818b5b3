"""Ranks, contrasts and expected losses."""
