"""The REST routes that write."""
