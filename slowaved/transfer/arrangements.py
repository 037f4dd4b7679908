"""Merging what an export says of its store's set-up: repositories, scopes, profiles and their agents.

What this store has arranged for itself always stands, and a warning says where the export differs.
"""

from contextlib import closing
from functools import cache

import apsw

from slowave_client.errors import InvalidInput
from slowaved.memory import scopes
from slowaved.memory.fields import MAX_NAME_CHARS
from slowaved.memory.repositories import Checkout
from slowaved.memory.settings import ProfileConfig
from slowaved.memory.writing import Writer
from slowaved.store import rows
from slowaved.store.rows import Db, column, insert
from slowaved.store.schema import migrate
from slowaved.transfer.records import AgentRecord, CheckoutRecord, Dismissal, ProfileRecord, ScopeRecord

Settings = tuple[str, ProfileConfig]  # With the description.


class Arrangements:
    def __init__(self) -> None:
        self._scopes: dict[str, str] = {}  # From the export's names and ids to those of this store.
        self._profiles: dict[str, str] = {}

    def scope(self, name: str) -> str:
        return self._scopes.get(name, name)

    def add_checkout(self, record: CheckoutRecord, writer: Writer) -> None:
        """A repository keeps the scope that it has here, and a namesake does not get into another's."""
        db, checkout = writer.db, Checkout(record.path, record.root, record.origin)
        sql = "SELECT scope, path, root, origin FROM checkouts WHERE name = ? ORDER BY rowid"
        known = [(row[0], Checkout(*row[1:])) for row in db.execute(sql, (record.name,))]
        if record.scope not in self._scopes:
            own = next((scope for scope, other in known if checkout.same_repository(other)), None)
            is_taken = any(scope == record.scope for scope, _ in known)
            apart = f"{record.name[: MAX_NAME_CHARS - 7]}-{checkout.suffix}"
            self._scopes[record.scope] = scope = own or (apart if is_taken else record.scope)
            if scope != record.scope:
                writer.call.warn(
                    "scope_renamed", f"the repository of {record.scope} has the scope {scope} here"
                )
        scope = self._scopes[record.scope]
        # In one place there is one checkout, and this machine knows best which.
        if not any(other.path == checkout.path and name == scope for name, other in known):
            insert(db, "checkouts", name=record.name, scope=scope, **checkout._asdict())

    def add_scope(self, record: ScopeRecord, writer: Writer) -> None:
        db, name = writer.db, self.scope(record.name)
        is_new = not column(db, "SELECT 1 FROM scopes WHERE name = ?", name)
        here = scopes.enter(db, name, record.created_at, record.family if name == record.name else None)
        if not record.alias_of or here == (
            target := scopes.enter(db, self.scope(record.alias_of), writer.now)
        ):
            return
        if is_new:
            db.execute("UPDATE scopes SET alias_of = ? WHERE name = ?", (target, name))
        else:
            writer.call.warn(
                "alias_not_applied",
                f"{name} is an alias of {target} in the export, but not here",
                command=f"slowave scope merge {name} {target}",
            )

    def add_dismissal(self, record: Dismissal, writer: Writer) -> None:
        pair = sorted(
            {scopes.enter(writer.db, self.scope(name), writer.now) for name in (record.first, record.second)}
        )
        if len(pair) == 2:
            writer.db.execute(
                "INSERT INTO findings VALUES (?, ?, 0, 1) ON CONFLICT DO UPDATE SET dismissed = 1", pair
            )

    def add_profile(self, record: ProfileRecord, writer: Writer) -> None:
        db, given, name = writer.db, (record.description, record.config), record.name
        found = _profile(db, "?1 IN (id, name)", record.id) or _profile(db, "?1 IN (id, name)", name)
        if found:
            own_id, settings = found
            is_untouched = settings == _shipped().get(name) and not column(
                db, "SELECT 1 FROM agents WHERE profile_id = ?", own_id
            )
            is_fresh = not column(db, "SELECT 1 FROM memories LIMIT 1")
            if own_id != record.id and is_untouched and (is_fresh or settings != given):
                db.execute("DELETE FROM profiles WHERE id = ?", (own_id,))
            elif settings == given or own_id == record.id:
                self._profiles[record.id] = own_id
                if settings != given:
                    writer.call.warn(
                        "profile_differs", f"the profile {name} differs here, and is left as it is"
                    )
                return
            else:
                name = f"{name[: MAX_NAME_CHARS - 7]}-{record.id[-6:]}"
                if _profile(db, "name = ?", name):
                    raise InvalidInput("name: another profile has this name")
                writer.call.warn(
                    "profile_differs", f"the profile {record.name} differs here; the export's is named {name}"
                )
        config = record.config.model_dump_json()
        insert(db, "profiles", id=record.id, name=name, description=record.description, config=config)
        self._profiles[record.id] = record.id

    def add_agent(self, record: AgentRecord, writer: Writer) -> None:
        profile_id = self._profiles.get(record.profile_id or "")
        config = None if profile_id or not record.config else record.config
        if not (profile_id or config):
            raise InvalidInput("profile_id: names no profile of this export")
        for own_id, own in list(
            writer.db.execute("SELECT profile_id, config FROM agents WHERE name = ?", (record.name,))
        ):
            if (own_id, own and ProfileConfig.model_validate_json(own)) != (profile_id, config):
                writer.call.warn(
                    "assignment_differs", f"the agent {record.name} keeps the profile that it has here"
                )
            return
        insert(
            writer.db,
            "agents",
            name=record.name,
            profile_id=profile_id,
            config=config and config.model_dump_json(),
        )


def _profile(db: Db, condition: str, value: str) -> tuple[str, Settings] | None:
    for row in rows.records(db, f"SELECT * FROM profiles WHERE {condition}", value):
        return row["id"], (row["description"], ProfileConfig.model_validate_json(row["config"]))
    return None


@cache
def _shipped() -> dict[str, Settings]:
    """The profiles of a new database. While nobody has changed or assigned one, an export's may take its place."""
    with closing(apsw.Connection(":memory:")) as db:
        migrate(db)
        listed = db.execute("SELECT name, description, config FROM profiles")
        return {name: (text, ProfileConfig.model_validate_json(config)) for name, text, config in listed}
