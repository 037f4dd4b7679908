"""The command group. Each command's module is imported when the command is named."""

from __future__ import annotations

from importlib import import_module

import click

from slowave_client.cli.shell import SHARED_OPTIONS, Shell
from slowave_client.errors import SlowaveError
from slowave_client.version import VERSION

# By the headings of `--help`: the module, and its commands.
SECTIONS: dict[str, dict[str, tuple[str, ...]]] = {
    "Remember and recall": {"memory": ("remember", "recall", "context", "log")},
    "Work on a task": {"tasks": ("activate", "feedback", "commit")},
    "See and correct": {
        "browse": ("list", "show", "sessions", "graph"),
        "correct": ("edit", "retire", "revive", "confirm", "forget"),
    },
    "Organise": {"profiles": ("profile",), "scopes": ("scope", "isolate")},
    "Move data": {"transfer": ("import", "export"), "backups": ("backup", "restore")},
    "Run": {
        "hosts": ("setup", "uninstall", "doctor"),
        "daemon": ("start", "stop", "restart", "status", "job", "dashboard", "hook", "completion"),
        "demo": ("demo",),
    },
}
_MODULES = {
    name: module for section in SECTIONS.values() for module, names in section.items() for name in names
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        members = vars(import_module(f"{__name__}.{_MODULES[cmd_name]}")).values()
        return next(each for each in members if isinstance(each, click.Command) and each.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, section in SECTIONS.items():
            commands = [self.get_command(ctx, name) for names in section.values() for name in names]
            with formatter.section(heading):
                formatter.write_dl(
                    [(f"{each.name:10}", each.get_short_help_str(66)) for each in commands if each]
                )

    def invoke(self, ctx: click.Context) -> None:
        shell = ctx.ensure_object(Shell)
        try:
            super().invoke(ctx)
        except SlowaveError as error:
            shell.fail(error)
        finally:
            shell.close()


@click.group(
    cls=_Commands, params=[*SHARED_OPTIONS], context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(VERSION, message="%(version)s")
def cli() -> None:
    """One local memory for all your AI agents.

    New here? `slowave demo` shows it at work, and `slowave setup` connects your agents.
    """
