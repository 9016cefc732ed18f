"""Detecting: the rules that open and close alerts, and each alert's lifecycle."""
