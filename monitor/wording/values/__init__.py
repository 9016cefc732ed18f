"""Finds amounts, percentages, durations, dates, weekdays and times in English, and what they mean."""
