"""Decides which column of a table fills which field of a claim."""
