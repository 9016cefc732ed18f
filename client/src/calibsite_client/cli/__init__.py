"""The `calibctl` command."""
