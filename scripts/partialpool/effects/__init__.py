"""What each predictor does to the outcome: effects.csv, and the effect that `focus` names."""
