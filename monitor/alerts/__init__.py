"""Alerts: the rules that raise them, their life, and their delivery."""
