"""Receipts: claims in Markdown that carry the commands which prove them. Used by `calibctl receipt`."""
