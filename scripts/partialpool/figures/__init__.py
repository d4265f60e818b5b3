"""The figures of a report. drawing.py is the way in."""
