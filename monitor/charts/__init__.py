"""Figures as plain dicts in Plotly's schema. Importing plotly itself would slow every command's start."""
