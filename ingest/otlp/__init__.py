"""Takes claims and outcomes from OpenTelemetry: `wire` decodes, `reading` chooses, and `store` records."""
