"""The `slowave` command. It runs before agents' turns, so it imports only what the chosen command needs."""

import gc
import sys


def main() -> None:
    gc.disable()  # A command is over before it could make enough garbage to matter.
    if sys.argv[1:2] == ["hook"] and "--help" not in sys.argv:
        # Not through click, whose exit status for a usage error tells hosts to block the prompt.
        from slowave_client.hook import run

        run(sys.argv[2:])
    from slowave_client.cli import cli

    gc.freeze()  # Spares the exit a last collection over all that was imported.
    cli(prog_name="slowave")
