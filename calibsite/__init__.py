"""Wiring: settings, routes, the command line and the background runners."""
