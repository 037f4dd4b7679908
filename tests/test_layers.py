"""Imports point one way."""

import ast

from harness import ROOT

# Each may import those after it, and the client's codec, errors and paths.
LAYERS = [
    "__main__",
    "main",
    "daemon",
    "manager",
    "api",
    "jobs",
    "transfer",
    "memory",
    "retrieval",
    "store",
    "logs",
    "__init__",
]
SHARED_WITH_THE_DAEMON = {"capture", "wire", "errors", "places", "system", "version", "workspace"}


def imports(package):
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                yield from (
                    (path.relative_to(package), (prefix + alias.name).split(".")) for alias in node.names
                )


def test_the_daemons_layers():
    for path, (top, *rest) in imports(ROOT / "slowaved"):
        if top == "slowaved":
            assert LAYERS.index(rest[0]) >= LAYERS.index(path.parts[0].removesuffix(".py")), (path, rest)
        elif top == "slowave_client":
            assert rest[0] in SHARED_WITH_THE_DAEMON, (path, rest)


def test_the_client_knows_nothing_of_the_daemon():
    assert not {name[0] for _, name in imports(ROOT / "client/slowave_client")} & {
        "slowaved",
        "numpy",
        "apsw",
    }
