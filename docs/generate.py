"""Rewrites the generated parts of the docs from the method table, the routes and the commands."""

import inspect
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import click

from slowave_client.cli import SECTIONS, cli
from slowave_client.cli.shell import SHARED_OPTIONS
from slowaved.api.http import ROUTES, STATUS
from slowaved.api.methods import METHODS

_PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
Schema = dict[str, Any]


def _table(headings: tuple[str, ...], rows: Iterable[tuple[object, ...]]) -> str:
    lines = [headings, ("---",) * len(headings), *rows]
    return "".join(
        "| " + " | ".join(str(cell).replace("|", "\\|") for cell in line) + " |\n" for line in lines
    )


def _type(schema: Schema) -> str:
    if "anyOf" in schema:
        return _type(schema["anyOf"][0])
    if "$ref" in schema:
        return f"[{(name := schema['$ref'].rpartition('/')[2])}](#{name.lower()})"
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{each}`" for each in schema.get("enum") or [schema["const"]])
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    bounds = f" {schema['minimum']}–{schema.get('maximum', '')}" if "minimum" in schema else ""
    return f"{schema['type']}{bounds}"


def _arguments(schema: Schema) -> str:
    rows = [
        (
            f"`{name}`" + "\\*" * (name in schema.get("required", ())),
            _type(part),
            "" if part.get("default") in (None, "") else f"`{str(part['default']).lower()}`",
        )
        for name, part in schema["properties"].items()
    ]
    return "\n" + _table(("Argument", "Type", "Default"), rows) if rows else ""


def methods() -> Iterator[str]:
    shapes: dict[str, Schema] = {}
    for name, method in METHODS.items():
        schema = method.arguments.model_json_schema()
        shapes |= schema.get("$defs", {})
        yield f"### `{name}`\n\n{inspect.getdoc(method.function)}\n{_arguments(schema)}"
    yield "## Nested arguments\n"
    for name, shape in sorted(shapes.items()):
        yield f"### {name}\n{_arguments(shape)}"


def routes() -> Iterator[str]:
    yield _table(
        ("Route", "Method", "Success"),
        ((f"`{verb} {path}`", f"`{method}`", status) for verb, path, method, status in ROUTES),
    )


def statuses() -> Iterator[str]:
    yield _table(
        ("Code", "Status"), ((f"`{code}`", status) for code, status in (STATUS | {"internal": 500}).items())
    )


def commands() -> Iterator[str]:
    def describe(command: click.Command, parent: click.Context) -> Iterator[str]:
        context = click.Context(command, parent, command.name)
        if isinstance(command, click.Group):
            for each in command.commands.values():
                yield from describe(each, context)
            return
        usage = " ".join([context.command_path, *command.collect_usage_pieces(context)[1:]])
        records = [each.get_help_record(context) for each in command.params if each not in SHARED_OPTIONS]
        rows = [(f"`{record[0]}`", record[1]) for record in records if record]
        options = "\n" + _table(("Option", ""), rows) if rows else ""
        yield f"### `{usage}`\n\n{inspect.cleandoc(command.help or '')}\n{options}"

    root = click.Context(cli, info_name="slowave")
    for heading, section in SECTIONS.items():
        yield f"## {heading}\n"
        for name in (name for names in section.values() for name in names):
            yield from describe(cli.get_command(root, name), root)


def regenerated(page: str) -> str:
    parts = {part.__name__: part for part in (methods, routes, statuses, commands)}
    return _PART.sub(lambda found: found[1] + "\n".join(parts[found[2]]()) + found[3], page)


if __name__ == "__main__":
    for path in Path(__file__).parent.glob("*.md"):
        path.write_text(regenerated(path.read_text(encoding="utf-8")), encoding="utf-8")
