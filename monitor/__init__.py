"""The read side: the record, its statistics, alerts, decisions and pages."""
