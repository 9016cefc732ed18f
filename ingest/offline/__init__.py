"""Builds and renders reports on files, with no server and no database."""
