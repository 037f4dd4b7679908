"""The figures of the dashboard's first page."""

from statistics import median

from slowaved.api.services import ServiceCall
from slowaved.memory.core import Reply


def overview(call: ServiceCall) -> Reply:
    """How the memory is doing."""
    return {"latency": {name: median(samples) for name, samples in list(call.core.latencies.items())}}
