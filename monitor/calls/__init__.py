"""Stored calls: how often their faults occur, and the review of flagged values."""
