"""What the track record allows an agent to do."""
