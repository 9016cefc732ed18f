"""Turns the statistics into the report that the API, the pages and the terminal share."""
