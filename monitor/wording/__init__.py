"""Audits a voice agent's wording against the facts in its goal. Does not import Django."""
