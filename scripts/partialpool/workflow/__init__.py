"""The workflow around api.py: what is stored, what is current, and how jobs are run."""
