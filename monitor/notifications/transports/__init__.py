"""One module for each kind of channel. Only `outbound` speaks HTTP."""
