"""What the hierarchy bought over the obvious estimates, and how well it predicts a group."""
