"""The audit of a formula's rows. It shares only the formula's parser with the engines."""
