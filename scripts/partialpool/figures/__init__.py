"""The figures of a report. `drawing.draw_figures` is the way in."""
