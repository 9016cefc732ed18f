"""The statistics: arrays in, frozen dataclasses out. No Django, no clock, no global seed."""
