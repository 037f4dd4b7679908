"""Mixed calls on a store of steady size: `python tests/soak.py [CALLS]` prints the resident MiB after each round."""

import random
import subprocess
import sys
import tempfile
from collections import deque
from itertools import count

from harness import await_indexed, ids
from slowave_client import Client, launch

ROUNDS = 20  # Each ends with a consolidation.
CALLS_PER_TASK = 8
KEPT = 200


def soak(client, calls):
    chance, serials, written, sizes = random.Random(0), count(), deque(), []
    await_indexed(client)
    for _ in range(ROUNDS):
        for _ in range(calls // ROUNDS // CALLS_PER_TASK):
            scope, text = (
                f"project:p{chance.randrange(5)}",
                f"job-{next(serials)} writes table t{chance.randrange(50)}",
            )
            session = client.activate(text, scope=scope)["session_id"]
            written.append(client.remember(text, session_id=session)["memory_id"])
            written.extend(
                client.log([{"speaker": "user", "content": f"ran {text}"}], scope=scope)["memory_ids"]
            )
            used = [
                {"memory_id": each, "assessment": "used"}
                for each in ids(client.recall(text, session_id=session))[:2]
            ]
            client.commit(session, "success", feedback=used)
            client.context(text, scope=scope, conversation=session)
            while len(written) > KEPT:
                client.forget(written.popleft())
        client.run_job("consolidate")
        sizes.append(
            int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(client.status()["pid"])])) // 1024
        )
    return sizes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Client(f"{folder}/slowave.db") as client:
        try:
            print(soak(client, int(sys.argv[1]) if sys.argv[1:] else 50_000))
        finally:
            launch.stop(client.places)
