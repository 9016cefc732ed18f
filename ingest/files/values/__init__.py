"""Parses the text of a cell into a number, a time or another value."""
