"""Routes to the posterior and checks on them, written once against the family protocol."""
