"""An agent in production, simulated through the real write path, refresh and decisions."""
