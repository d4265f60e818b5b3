"""What each kind of data says without the hierarchy, and how the hierarchy predicts it."""
