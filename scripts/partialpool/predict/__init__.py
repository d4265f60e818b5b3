"""Predictions for new groups and new observations."""
