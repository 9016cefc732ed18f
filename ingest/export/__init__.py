"""Writes stored claims in forms that `calibsite load` reads back."""
