"""Archiving and deleting.

A deletion is a run of short transactions, so that other writes go on beside it. One that was cut short is
finished by asking for it again.
"""
