"""Reads what eval tools write. Each module has `read`, which returns None for a file that is not its tool's.

A reader returns an ordinary table, and says in its `roles` which columns may fill a field.
"""
