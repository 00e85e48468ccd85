"""Where every buffer lies, and for how long."""
