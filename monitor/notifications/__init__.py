"""Sending messages: the outbox, delivery, channels, and one transport for each protocol."""
