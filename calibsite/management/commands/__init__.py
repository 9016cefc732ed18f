"""Django finds each module here by its name."""
