"""The only I/O on board: the socket that a satellite is stepped through, its limits, and the fork server."""
