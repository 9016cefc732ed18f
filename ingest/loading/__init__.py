"""Stores what `ingest.files` reads."""
