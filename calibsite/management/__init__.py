"""Replacements for Django's own commands. Calibsite's commands are in `calibsite.commands`."""
