"""Measurements too slow or too noisy for the test suite."""
