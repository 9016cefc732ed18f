"""What every layer uses: errors, limits, times, value types and links."""
