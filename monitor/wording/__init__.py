"""Audits a voice agent's wording against the facts that it was given. No Django."""
