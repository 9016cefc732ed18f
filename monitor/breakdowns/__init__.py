"""Splits and compares claims, to show why a curve is wrong. All of it is computed on request."""
