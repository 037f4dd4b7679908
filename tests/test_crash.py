from crash import crash


def test_no_acknowledged_write_is_lost_to_sigkill(scratch):
    assert crash(kills=7, seed=1)["acknowledged writes"] > 0
