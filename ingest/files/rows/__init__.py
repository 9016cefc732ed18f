"""Turns rows into claims, gives them ids, and holds them until the whole file is checked."""
