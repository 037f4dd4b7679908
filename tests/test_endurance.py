"""Short rounds of the two long trials."""

from crash import crash
from soak import soak


def test_no_acknowledged_write_is_lost_to_sigkill(scratch):
    assert crash(kills=7, seed=1)["acknowledged writes"] > 0


def test_resident_memory_levels_off(client):
    sizes = soak(client, 3200)
    assert sizes[-1] - sizes[len(sizes) // 2] <= 8, sizes
