"""One module for each distribution of a row given its mean. `Model.family` names the module."""
