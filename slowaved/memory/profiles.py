"""Profiles, and the settings that follow from them for one agent."""

import json
import secrets
from typing import Any, NamedTuple

from slowave_client.errors import Conflict, NotFound
from slowaved.memory.core import DAY, Call, Core, Reply
from slowaved.memory.fields import Name, Remark, bad_field
from slowaved.memory.settings import ProfileConfig
from slowaved.store.rows import Db, column, insert, records, update


class Policy(NamedTuple):
    config: ProfileConfig
    assigned: bool  # A caller may tighten assigned settings, but not loosen them.
    ttl_days: int | None

    def expiry(self, now: float, at_most_days: int | None = None) -> float | None:
        days = min(filter(None, (self.ttl_days, at_most_days)), default=None)
        return now + days * DAY if days else None


def policy(core: Core, db: Db, agent: str | None) -> Policy:
    defaults = core.settings.defaults
    sql = "SELECT coalesce(agents.config, profiles.config) FROM agents LEFT JOIN profiles ON id = profile_id"
    stored = agent and db.execute(f"{sql} WHERE agents.name = ?", (agent,)).get
    config = ProfileConfig.model_validate_json(stored) if stored else defaults
    return Policy(config, bool(stored), config.ttlDays or defaults.ttlDays)


def create(call: Call, *, name: Name, description: Remark = "", config: ProfileConfig | None = None) -> Reply:
    """Creates a profile. Settings that are left out take their defaults."""
    profile_id = f"mp_{secrets.token_hex(6)}"
    with call.core.store.write() as db:
        _check_free(db, name)
        stored = (config or ProfileConfig()).model_dump_json()
        insert(db, "profiles", id=profile_id, name=name, description=description, config=stored)
        return _find(db, profile_id)


def list_profiles(call: Call) -> Reply:
    """Every profile with its agents, and the agents that keep a deleted profile's settings."""
    with call.core.store.read() as db:
        return {
            "profiles": [_present(db, row) for row in records(db, "SELECT * FROM profiles ORDER BY rowid")],
            "detached_agents": column(db, "SELECT name FROM agents WHERE profile_id IS NULL"),
        }


def get(call: Call, *, id: Name) -> Reply:
    """One profile, by id or name."""
    with call.core.store.read() as db:
        return _find(db, id)


def change(
    call: Call,
    *,
    id: Name,
    name: Name | None = None,
    description: Remark | None = None,
    config: ProfileConfig | None = None,
) -> Reply:
    """Changes the given settings, keeps the others, and reaches the profile's agents at once."""
    with call.core.store.write() as db:
        profile = _find(db, id)
        if name not in (None, profile["name"]):
            _check_free(db, name)
        given = config.model_dump(exclude_unset=True) if config else {}
        tiers = profile["config"]["tiersEnabled"] | given.get("tiersEnabled", {})
        update(
            db,
            "profiles",
            profile["id"],
            name=name or profile["name"],
            description=profile["description"] if description is None else description,
            config=json.dumps(profile["config"] | given | {"tiersEnabled": tiers}),
        )
        return _find(db, profile["id"])


def delete(call: Call, *, id: Name) -> Reply:
    """Deletes a profile. Its agents keep the settings that they had."""
    with call.core.store.write() as db:
        profile = _find(db, id)
        kept = json.dumps(profile["config"])
        db.execute(
            "UPDATE agents SET profile_id = NULL, config = ? WHERE profile_id = ?", (kept, profile["id"])
        )
        db.execute("DELETE FROM profiles WHERE id = ?", (profile["id"],))
        return profile


def assign(call: Call, *, id: Name, agent: Name) -> Reply:
    """Gives an agent this profile in place of any other."""
    with call.core.store.write() as db:
        profile_id = _find(db, id)["id"]
        db.execute("INSERT OR REPLACE INTO agents VALUES (?, ?, NULL)", (agent, profile_id))
    return {"agentId": agent, "profileId": profile_id}


def unassign(call: Call, *, agent: Name) -> Reply:
    """Returns an agent to the `[defaults]` of `config.toml`."""
    with call.core.store.write() as db:
        db.execute("DELETE FROM agents WHERE name = ?", (agent,))
    return {"agentId": agent, "profileId": None}


def _find(db: Db, id: str) -> Reply:
    for row in records(db, "SELECT * FROM profiles WHERE ?1 IN (id, name) ORDER BY id <> ?1", id):
        return _present(db, row)
    raise bad_field("id", f"no profile has the id or name {id!r}", NotFound)


def _present(db: Db, row: dict[str, Any]) -> Reply:
    return row | {
        "config": ProfileConfig.model_validate_json(row["config"]).model_dump(),
        "agents": column(db, "SELECT name FROM agents WHERE profile_id = ?", row["id"]),
    }


def _check_free(db: Db, name: str | None) -> None:
    if column(db, "SELECT 1 FROM profiles WHERE ? IN (id, name)", name):
        raise bad_field("name", f"a profile named {name!r} exists already", Conflict)
