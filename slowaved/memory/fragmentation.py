"""Scopes that look like one project split in two, and what the user can do about it."""

import os
import shlex
from itertools import combinations, product

from slowaved.memory import scopes
from slowaved.memory.core import Call, Reply
from slowaved.memory.fields import Scope, bad_field
from slowaved.store.rows import Db, column

_REASONS = {
    "spelling": "its name is another spelling of {target}",
    "renamed": "its repository, renamed or moved, is that of {target}",
    "content": "it holds much the same notes as {target}",
}


def findings(db: Db, scope: str | None = None) -> list[Reply]:
    """Of one scope or of all, each with the smaller scope as the source. Names only, never a note's text."""
    pairs = dict.fromkeys(_related_by_name(db, scope))
    stored = {
        (first, second): (similar, dismissed)
        for first, second, similar, dismissed in db.execute(
            "SELECT * FROM findings" + " WHERE first = ?1 OR second = ?1" * bool(scope),
            (scope,) * bool(scope),
        )
    }
    found = []
    for pair in pairs | stored:
        similar, dismissed = stored.get(pair, (0, 0))
        source, target = sorted(pair, key=lambda each: (scopes.size(db, each), -_created(db, each)))
        reason = (pair in pairs and _reason(db, source, target)) or (similar and "content")
        if reason and not dismissed and scopes.size(db, target):
            found.append(
                {
                    "scope": source,
                    "suggested_scope": target,
                    "reason": reason,
                    "message": f"{source} may be a fragment: {_REASONS[reason].format(target=target)}",
                    "command": shlex.join(["slowave", "scope", "merge", source, target]),
                }
            )
    return found


def warn(call: Call, db: Db, scope: str) -> None:
    for finding in findings(db, scope):
        if finding["scope"] == scope:
            call.warn(
                "scope_fragmentation",
                f"{finding['message']}. If so, the user can mend it with: {finding['command']}",
                suggested_scope=finding["suggested_scope"],
                command=finding["command"],
            )


def dismiss(call: Call, *, source: Scope, target: Scope) -> Reply:
    """Says that two scopes are rightly apart, which ends the warning."""
    with call.core.store.write() as db:
        if source == target:
            raise bad_field("target", "is the same scope as source")
        db.execute(
            "INSERT INTO findings VALUES (?, ?, 0, 1) ON CONFLICT DO UPDATE SET dismissed = 1",
            sorted((source, target)),
        )
    return {"dismissed": [source, target]}


def _created(db: Db, scope: str) -> float:
    return float(db.execute("SELECT created_at FROM scopes WHERE name = ?", (scope,)).get or "inf")


def _related_by_name(db: Db, scope: str | None) -> list[tuple[str, str]]:
    """Pairs in one family, or whose checkouts have one folder name. A new scope has no row yet."""
    if scope is None:
        groups: dict[tuple[int, str], set[str]] = {}
        for *key, name in db.execute(
            "SELECT 0, family, name FROM scopes WHERE alias_of IS NULL UNION SELECT 1, name, scope FROM checkouts"
        ):
            groups.setdefault((key[0], key[1]), set()).add(scopes.canonical(db, name))
        return [pair for group in groups.values() for pair in combinations(sorted(group), 2)]
    kin = column(
        db,
        "SELECT name FROM scopes WHERE family IN (?2, (SELECT family FROM scopes WHERE name = ?1))"
        " UNION SELECT scope FROM checkouts WHERE name IN (SELECT name FROM checkouts WHERE scope = ?1)",
        scope,
        scopes.spelling(scope),
    )
    others = {scopes.canonical(db, name) for name in kin} - {scope}
    return [(min(scope, other), max(scope, other)) for other in sorted(others)]


def _reason(db: Db, source: str, target: str) -> str | None:
    own, theirs = scopes.checkouts_of(db, source), scopes.checkouts_of(db, target)
    if not own or not theirs:
        return "spelling"
    if any(one.same_repository(other) for one, other in product(own, theirs)):
        return "renamed"
    # Two repositories are two projects, unless one has no commit to know it by and its folder has gone.
    gone = (all(not each.root and not os.path.exists(each.path) for each in side) for side in (own, theirs))
    return "renamed" if any(gone) else None
