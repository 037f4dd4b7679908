"""One scope of a million notes. Their vectors are synthetic, since the model would need over half an hour.

Texts and keywords are real. Each note borrows the vectors of one of a few thousand embedded texts, with noise.
"""

import argparse
import shutil
import time
from contextlib import closing
from itertools import islice
from pathlib import Path

import numpy as np
from rig import Texts, cli, daemon, heading, medians, milliseconds, resident_mib, row

from slowave_client.places import Places
from slowaved.memory.claims import digest
from slowaved.memory.core import Call, Core
from slowaved.memory.sessions import Author
from slowaved.memory.writing import writing
from slowaved.retrieval import features
from slowaved.retrieval.words import analyze

SCOPE = "project:million"
EMBEDDED, NOISE, BATCH = 3000, 6, 10_000


def build(home: Path, texts: Texts, size: int) -> None:
    home.mkdir(parents=True)
    notes, chance = texts.notes(), np.random.default_rng(0)
    with closing(Core(Places(home / "slowave.db"))) as core:
        while not (model := core.models.get()):
            time.sleep(0.1)
        real = [features.compute(model, text) for text in islice(notes, EMBEDDED)]
        for _ in range(size // BATCH):
            with writing(Call(core), Author(SCOPE, None)) as writer:
                for text, at in zip(islice(notes, BATCH), chance.integers(EMBEDDED, size=BATCH), strict=True):
                    vector = np.frombuffer(real[at].vectors or b"", np.int8)
                    noisy = (
                        (vector + chance.integers(-NOISE, NOISE + 1, len(vector)))
                        .clip(-127, 127)
                        .astype(np.int8)
                    )
                    derived = real[at]._replace(lexical=analyze(text), vectors=noisy.tobytes())
                    claim = digest(text)
                    writer.add(
                        derived, tier="daily", type="fact", content=text, digest=claim, claim=claim, linked=1
                    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("locomo", type=Path, help="the source of texts and queries")
    parser.add_argument("work", type=Path, help="a folder with 4 GB to spare")
    parser.add_argument("--size", type=int, default=1_000_000)
    options = parser.parse_args()
    home, texts = options.work.absolute() / "million", Texts(options.locomo)
    shutil.rmtree(home, ignore_errors=True)
    build(home, texts, options.size)
    notes, queries = texts.notes(), texts.queries()
    cold = milliseconds(lambda: cli(home, SCOPE, "recall", next(queries)))
    with daemon(home, SCOPE) as client:
        search, write = medians(lambda: client.search(next(queries)), lambda: client.remember(next(notes)))
        status = client.status()
        resident = resident_mib(status["pid"])
    heading(f"{options.size:,} notes, synthetic vectors", "")
    row("Cold start to the first answer", f"{cold / 1000:.1f} s")
    row("Search, median", f"{search:.1f} ms")
    row("Write, median", f"{write:.1f} ms")
    row("Resident memory", f"{resident:,.0f} MiB, {resident * 2**20 / options.size:,.0f} bytes a note")
    row("Disk", f"{status['bytes'] / 2**20:,.0f} MiB, {status['bytes'] / options.size:,.0f} bytes a note")
    shutil.rmtree(home)


if __name__ == "__main__":
    main()
