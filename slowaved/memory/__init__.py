"""The rules of memory. Knows nothing of sockets or wire formats."""
