"""The PostgreSQL database engine. Django looks for its `base` module."""
