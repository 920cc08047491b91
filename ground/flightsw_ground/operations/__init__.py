"""Where a mission meets the outside: live ports, seats for other computers, and exports for other tools."""
