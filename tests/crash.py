"""Kills the daemon at random moments and checks what is left: `python tests/crash.py [KILLS] [SEED]`."""

import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from itertools import count
from pathlib import Path

import apsw

from harness import BIN, contents, eventually
from slowave_client import Client, Unavailable
from slowave_client.places import Places

WRITERS, BATCH = 16, 5
KILLS_PER_STORE = 10  # The first of them lands in the migration that creates the store.
SCOPE, SOURCE, TARGET = "project:crash", "project:source", "project:target"
MERGED_NOTES, IMPORTED_NOTES = 100, 60


class Trial:
    """One store, through several deaths of its daemon."""

    def __init__(self, folder, chance, tally):
        self.folder, self.chance, self.tally = folder, chance, tally
        self.places = Places(folder / "slowave.db")
        self.acknowledged, self.forgotten = {}, set()
        self.serials = count()
        self.busy_with = "migration"

    def client(self):
        return Client(self.places.database, folder="/", scope=SCOPE, start=False)

    @contextmanager
    def daemon(self):
        command = [BIN / "slowaved", "--db", self.places.database]
        with open(self.folder / "log", "w") as log, subprocess.Popen(command, stderr=log) as process:
            try:
                yield process
            finally:
                self.tally[f"kills during {self.busy_with}"] += 1
                process.kill()

    def kill_in_migration(self):
        with self.daemon():
            while not any(Path(self.places.database + suffix).exists() for suffix in (".creating", "")):
                time.sleep(0.0002)
            time.sleep(self.chance.uniform(0, 0.004))

    def kill_under_load(self):
        with ThreadPoolExecutor(WRITERS + 1) as pool, self.daemon() as process:
            eventually(lambda: process.poll() is not None or self.answers())
            assert process.poll() is None, (self.folder / "log").read_text()
            self.check_index()
            workers = [
                pool.submit(self.until_killed, self.write, random.Random(self.chance.random()))
                for _ in range(WRITERS)
            ]
            workers.append(pool.submit(self.until_killed, self.do_chore, random.Random(self.chance.random())))
            time.sleep(self.chance.uniform(0.05, 1))
            assert process.poll() is None
        for worker in workers:
            worker.result()
        self.check_files()

    def answers(self):
        with suppress(Unavailable), self.client() as client:
            return client.remember(
                memories=[{"content": f"Merged note {n}"} for n in range(MERGED_NOTES)], scope=SOURCE
            )

    def until_killed(self, work, chance):
        with suppress(Unavailable), self.client() as client:
            while True:
                work(client, chance)

    def write(self, client, chance):
        serial, kind = next(self.serials), chance.choice(["note", "batch", "turns"])
        texts = [f"{kind} w{serial}x part p{part}x" for part in range(1 if kind == "note" else BATCH)]
        if kind == "turns":
            refs = client.log([{"speaker": "user", "content": text} for text in texts])["memory_ids"]
        else:
            results = client.remember(memories=[{"content": text} for text in texts])["results"]
            refs = [result["data"]["memory_id"] for result in results]
        self.acknowledged.update(zip(refs, texts, strict=True))

    def do_chore(self, client, chance):
        self.busy_with = chore = chance.choice(
            ["consolidate", "expire", "fragmentation", "backup", "merge", "import", "forget"]
        )
        if chore == "merge":
            merged = client.call("scopes.resolve", scope=SOURCE)["scope"] == TARGET
            client.call("scopes.unmerge", source=SOURCE) if merged else client.call(
                "scopes.merge", source=SOURCE, target=TARGET
            )
        elif chore == "import":
            self.import_file(client, next(self.serials))
        elif chore == "forget":
            text = f"doomed d{next(self.serials)}x"
            client.forget(client.remember(text)["memory_id"])
            self.forgotten.add(text)
        else:
            client.run_job(chore)

    def import_file(self, client, serial):
        texts = [f"Imported claim number i{serial}x{n} holds." for n in range(IMPORTED_NOTES)]
        (path := self.folder / f"{serial}.md").write_text("\n\n".join(texts))
        progress = client.call("import", path=str(path))
        while not progress["done"]:
            progress = client.call("transfer.step", task=progress["task"])
        self.acknowledged.update((text, text) for text in texts)

    def check_index(self):
        with self.client() as client:
            for text in list(self.acknowledged.values())[-3:]:
                assert text in contents(client.search(text, limit=100)), text

    def check_files(self):
        """On a copy, so that the next daemon meets the files as they were left."""
        copy = self.folder / "copy.db"
        for suffix in ("", "-wal"):
            shutil.copy(self.places.database + suffix, f"{copy}{suffix}")
        for path in [*self.places.backup_files()[-1:], str(copy)]:
            with closing(apsw.Connection(path)) as db:
                assert db.execute("PRAGMA integrity_check").get == "ok"
                assert not db.execute("PRAGMA foreign_key_check").fetchall()
                assert not db.execute(
                    "SELECT id FROM memories EXCEPT SELECT memory_id FROM features"
                ).fetchall()
                counted = "SELECT scope, tier, count(*) FROM memories WHERE status = 'active' GROUP BY 1, 2"
                assert set(db.execute(counted)) == set(db.execute("SELECT * FROM tallies WHERE active"))
                stored = db.execute("SELECT id, scope, content FROM memories").fetchall()
                assert not self.forgotten & {text for *_, text in stored}
        by_id, times = {id: text for id, _, text in stored}, Counter(text for *_, text in stored)
        for ref, text in self.acknowledged.items():
            assert times[text] == 1 and (ref == text or by_id[int(ref[4:])] == text), f"lost: {text}"
        batches = Counter(text.split()[1] for text in times if text.startswith(("batch", "turns")))
        assert set(batches.values()) <= {BATCH}, "half a batch"
        assert list(Counter(scope for _, scope, text in stored if text.startswith("Merged")).values()) == [
            MERGED_NOTES
        ]


def crash(kills, seed):
    chance, tally = random.Random(seed), Counter()
    for done in range(0, kills, KILLS_PER_STORE):
        with tempfile.TemporaryDirectory(prefix="sw-", dir="/tmp") as folder:
            trial = Trial(Path(folder), chance, tally)
            trial.kill_in_migration()
            for _ in range(min(KILLS_PER_STORE, kills - done) - 1):
                trial.kill_under_load()
            tally["acknowledged writes"] += len(trial.acknowledged)
    return dict(tally)


if __name__ == "__main__":
    kills, seed = map(int, [*sys.argv[1:], *["250", "0"][len(sys.argv) - 1 :]])
    print(crash(kills, seed))
