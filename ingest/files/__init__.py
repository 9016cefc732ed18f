"""Reads claims from the files people have. No Django here: `report` runs without a database."""
