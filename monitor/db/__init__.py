"""Database helpers: transactions, bulk reads and writes, backups, and what differs by database."""
