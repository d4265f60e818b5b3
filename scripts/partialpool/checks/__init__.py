"""What follows from a verified posterior: decisions, predictions, and checks of the model."""
