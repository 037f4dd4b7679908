"""The blocking client."""

from slowave_client.connection import Connection
from slowave_client.methods import Methods


class Client(Connection, Methods):
    """A connection with typed methods. Threads may share one; their calls take turns."""
