"""People, API keys, one-time links, their emails, and the audit log."""
