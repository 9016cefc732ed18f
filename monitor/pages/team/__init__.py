"""The pages for signing in, people, keys and the audit log."""
