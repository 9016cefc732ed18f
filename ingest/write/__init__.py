"""The parts of the write path. Call `ingest.record`, not these."""
