"""The REST routes that only read, and what all routes share."""
