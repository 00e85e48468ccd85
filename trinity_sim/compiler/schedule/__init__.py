"""Chooses the groups, what stays on chip between them, and how each is tiled."""
