"""The comparison of pooling methods for formulas, whatever their family."""
