"""Charts as data. `drawing` puts one on matplotlib's Axes, and `html` puts it in a page."""
