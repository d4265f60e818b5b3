"""The prior grammar, and the densities that it names."""
