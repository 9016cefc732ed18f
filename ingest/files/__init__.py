"""Reads claims from files: formats, then columns, then values, then rows.

`intake.read_files` is the entry point. Nothing here imports Django, so `report` needs no database.
"""
