"""Signing in, people, keys and the audit log."""
