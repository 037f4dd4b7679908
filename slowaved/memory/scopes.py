"""Scope names: which one a call means, and which ones are spellings of one project."""

import os
import unicodedata
from contextlib import suppress

from slowave_client.errors import StorageError
from slowaved.memory.core import Call, Reply
from slowaved.memory.fields import Scope, bad_field, check_scope, rfc3339
from slowaved.memory.repositories import Checkout, identify
from slowaved.store.rows import Db, column

GENERIC_IDS = frozenset({"main", "general", "misc", "work"})
PRIVATE_KIND = "relationship"  # Nothing climbs out of it.


def kind_of(scope: str) -> str:
    return scope.partition(":")[0]


def spelling(scope: str) -> str:
    """The same for `project:My_Repo` and `project:my-repo`."""
    folded = unicodedata.normalize("NFKC", scope).casefold()
    return "".join(char for char in folded if char not in "-_. ")


def resolve(call: Call, named: str | None) -> str:
    """The scope that a call means. Takes the store, so call it before you do."""
    workspace = call.caller.workspace
    named = named or call.caller.scope
    own = f"project:{os.path.basename(workspace.path).removesuffix('.git')}" if workspace else None
    if not (scope := named or own):
        raise bad_field(
            "scope",
            "is required here, where there is no workspace; name one, as in `--scope project:my-repo`",
        )
    try:
        check_scope(scope)
    except ValueError as error:
        source = "SLOWAVE_SCOPE, or the client's own scope," if named else "the one from this folder's name"
        raise bad_field("scope", f"{source} {error}") from None
    if workspace and scope == own:
        if workspace.git:
            scope = _claim(call, scope, identify(workspace.path))
        elif not named:
            call.warn(
                "scope_fallback", f"not in a Git repository, so the scope is the folder's name: {scope}"
            )
    with call.core.store.read() as db:
        scope = canonical(db, scope)
    if scope.partition(":")[2].strip().casefold() in GENERIC_IDS:
        call.warn(
            "generic_scope", f"{scope} is so generic that unrelated work may share it; name the project"
        )
    return scope


def canonical(db: Db, scope: str) -> str:
    return str(db.execute("SELECT alias_of FROM scopes WHERE name = ?", (scope,)).get or scope)


def enter(db: Db, scope: str, now: float, family: str | None = None) -> str:
    """Every write calls this in its transaction, since a merge may have renamed the scope since `resolve`."""
    db.execute("INSERT OR IGNORE INTO scopes VALUES (?, ?, NULL, ?)", (scope, family or spelling(scope), now))
    return canonical(db, scope)


def size(db: Db, scope: str) -> int:
    return int(db.execute("SELECT total(active) FROM tallies WHERE scope = ?", (scope,)).get)


def checkouts_of(db: Db, scope: str) -> list[Checkout]:
    return [
        Checkout(*row)
        for row in db.execute("SELECT path, root, origin FROM checkouts WHERE scope = ?", (scope,))
    ]


def _claim(call: Call, name: str, checkout: Checkout) -> str:
    """A name belongs to the first repository that resolves to it. A namesake gets a suffix."""
    with call.core.store.read() as db:
        scope, recorded = _owner(db, name, checkout)
    if not recorded:
        with suppress(StorageError), call.core.store.write() as db:  # On a full disk, reads go on.
            scope, _ = _owner(db, name, checkout)
            family = _family_of_renamed(db, checkout)
            enter(db, scope, call.core.now(), family)
            db.execute(
                "DELETE FROM checkouts WHERE name = ? AND path = ? AND scope = ?",
                (name, checkout.path, scope),
            )
            db.execute("INSERT INTO checkouts VALUES (?, ?, ?, ?, ?)", (name, scope, *checkout))
    return scope


def _owner(db: Db, name: str, checkout: Checkout) -> tuple[str, bool]:
    """The checkout's scope, and whether it is on record just as it is now."""
    rows = db.execute(
        "SELECT scope, path, root, origin FROM checkouts WHERE name = ? ORDER BY rowid", (name,)
    )
    known = [(row[0], Checkout(*row[1:])) for row in rows]
    for scope, other in sorted(
        known,
        key=lambda each: (each[1] != checkout, each[1].root != checkout.root, each[1].path != checkout.path),
    ):
        if checkout.same_repository(other):
            return scope, other == checkout
    return (f"{name}-{checkout.suffix}" if known else name), False


def _family_of_renamed(db: Db, checkout: Checkout) -> str | None:
    """A project made from a template shares its first commit too, so that alone does not make them one."""
    sql = "SELECT family, path, root, origin FROM checkouts JOIN scopes ON scopes.name = scope"
    for family, *marks in list(db.execute(sql)):
        other = Checkout(*marks)
        forked = checkout.origin and other.origin and checkout.origin != other.origin
        if checkout.same_repository(other) and not (forked and os.path.exists(other.path)):
            return str(family)
    return None


def list_scopes(call: Call) -> Reply:
    """Every scope, with its size by tier and its aliases."""
    with call.core.store.read() as db:
        listed: dict[str, Reply] = {
            name: {"scope": name, "memories": 0, "tiers": {}, "aliases": [], "created_at": rfc3339(created)}
            for name, created in db.execute("SELECT name, created_at FROM scopes WHERE alias_of IS NULL")
        }
        for scope, tier, active in db.execute("SELECT scope, tier, active FROM tallies WHERE active > 0"):
            listed[scope]["tiers"][tier] = active
            listed[scope]["memories"] += active
        for alias, scope in db.execute("SELECT name, alias_of FROM scopes WHERE alias_of IS NOT NULL"):
            listed[scope]["aliases"].append(alias)
    return {"scopes": list(listed.values())}


def current(call: Call, *, scope: Scope | None = None) -> Reply:
    """The scope that the caller's workspace, or a given name, resolves to."""
    return {"scope": resolve(call, scope)}


def holding(db: Db, tier: str) -> list[str]:
    return column(db, "SELECT scope FROM tallies WHERE tier = ? AND active > 0", tier)
