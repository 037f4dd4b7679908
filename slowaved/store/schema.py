"""The format of the database: an append-only list of migrations. Times are Unix seconds."""

import apsw

APPLICATION_ID = int.from_bytes(b"SLWD")

_FORMAT_1 = """
CREATE TABLE meta (key TEXT PRIMARY KEY, value ANY) STRICT, WITHOUT ROWID;

CREATE TABLE scopes (
    name TEXT PRIMARY KEY,
    family TEXT NOT NULL,  -- Shared by the spellings and renamings of one project.
    alias_of TEXT,         -- Set by a merge. Never names another alias.
    created_at REAL NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX scopes_by_family ON scopes (family);

-- Each checkout that has resolved to a scope. `name` is the scope that its folder suggests.
CREATE TABLE checkouts (
    name TEXT NOT NULL,
    scope TEXT NOT NULL,
    path TEXT NOT NULL,
    root TEXT,   -- The first commit.
    origin TEXT  -- A hash of the remote's address, which may hold a password.
) STRICT;
CREATE INDEX checkouts_by_name ON checkouts (name);
CREATE INDEX checkouts_by_scope ON checkouts (scope);

-- Turns, notes and procedures.
CREATE TABLE memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL UNIQUE,  -- The same in backups and exports. A procedure's is its session's id.
    scope TEXT NOT NULL,
    tier TEXT NOT NULL,
    type TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'active',  -- Or 'retired', or 'folded' into its duplicate by a merge.
    stage INTEGER NOT NULL DEFAULT 0,
    strength REAL NOT NULL DEFAULT 1,
    uses INTEGER NOT NULL DEFAULT 0,
    proposed INTEGER NOT NULL DEFAULT 0,  -- For the profile tier, by an agent.
    linked INTEGER NOT NULL DEFAULT 0,    -- Its entities and conflicts are recorded.
    occurred_at REAL NOT NULL,
    created_at REAL NOT NULL,
    asserted_at REAL NOT NULL,  -- When it was last said to be true.
    edited_at REAL,             -- Feedback from before then was about another claim.
    expires_at REAL,
    review_at REAL,             -- When consolidation must next look at it.
    digest BLOB,                -- Of the normalised text. NULL for turns.
    claim BLOB,                 -- Shared by restatements, in any scope.
    replaced_by INTEGER REFERENCES memories ON DELETE SET NULL,
    outdated_by INTEGER REFERENCES memories ON DELETE SET NULL,
    doubted INTEGER NOT NULL DEFAULT 0,  -- It came back because its replacement expired.
    stale_reason TEXT,
    agent TEXT,
    agent_version TEXT,
    session_id TEXT,
    speaker TEXT,
    conversation TEXT,
    source TEXT,   -- The file that it was imported from.
    content TEXT NOT NULL,
    details TEXT   -- JSON: a note's stated relations, an outcome's or a procedure's parts.
) STRICT;
CREATE INDEX memories_by_tier ON memories (scope, tier);
CREATE INDEX memories_by_scope_time ON memories (scope, occurred_at);
CREATE INDEX memories_by_time ON memories (occurred_at);
CREATE INDEX memories_by_digest ON memories (digest, scope) WHERE digest IS NOT NULL;
CREATE INDEX memories_by_claim ON memories (claim) WHERE claim IS NOT NULL;
CREATE INDEX memories_by_expiry ON memories (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX memories_by_review ON memories (review_at) WHERE review_at IS NOT NULL;
CREATE INDEX memories_by_session ON memories (session_id) WHERE session_id IS NOT NULL;
CREATE INDEX memories_by_conversation ON memories (conversation) WHERE conversation IS NOT NULL;
CREATE INDEX memories_by_replacement ON memories (replaced_by) WHERE replaced_by IS NOT NULL;
CREATE INDEX memories_by_successor ON memories (outdated_by) WHERE outdated_by IS NOT NULL;
CREATE INDEX memories_superseded ON memories (scope) WHERE status = 'retired' OR outdated_by IS NOT NULL;
CREATE INDEX memories_outcomes ON memories (scope) WHERE type = 'outcome';
CREATE INDEX memories_climbed ON memories (id) WHERE stage > 0;
CREATE INDEX memories_used ON memories (id) WHERE uses > 0;
CREATE INDEX memories_of_profile ON memories (id) WHERE tier = 'profile';
CREATE INDEX memories_proposed ON memories (id) WHERE proposed;

-- How many active memories each tier of each scope holds, so that counting costs nothing.
CREATE TABLE tallies (
    scope TEXT NOT NULL, tier TEXT NOT NULL, active INTEGER NOT NULL, PRIMARY KEY (scope, tier)
) STRICT, WITHOUT ROWID;
CREATE TRIGGER tally_insert AFTER INSERT ON memories WHEN new.status = 'active' BEGIN
    INSERT INTO tallies VALUES (new.scope, new.tier, 1) ON CONFLICT DO UPDATE SET active = active + 1;
END;
CREATE TRIGGER tally_delete AFTER DELETE ON memories WHEN old.status = 'active' BEGIN
    UPDATE tallies SET active = active - 1 WHERE scope = old.scope AND tier = old.tier;
END;
CREATE TRIGGER tally_update AFTER UPDATE OF scope, tier, status ON memories BEGIN
    UPDATE tallies SET active = active - (old.status = 'active') WHERE scope = old.scope AND tier = old.tier;
    INSERT INTO tallies VALUES (new.scope, new.tier, new.status = 'active')
        ON CONFLICT DO UPDATE SET active = active + excluded.active;
END;

-- Derived from the text: hashed keywords, and vectors in the `space` of one model (0 for none).
CREATE TABLE features (
    memory_id INTEGER PRIMARY KEY REFERENCES memories ON DELETE CASCADE,
    space INTEGER NOT NULL,
    lexical BLOB NOT NULL,
    vectors BLOB
) STRICT;
CREATE INDEX features_by_space ON features (space);
-- Apart, because they are large and only a shortlist's are read.
CREATE TABLE tokens (
    memory_id INTEGER PRIMARY KEY REFERENCES memories ON DELETE CASCADE, bits BLOB NOT NULL
) STRICT;

CREATE TABLE history (
    id INTEGER PRIMARY KEY,
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    at REAL NOT NULL,
    event TEXT NOT NULL,
    agent TEXT,
    other_id INTEGER,
    text TEXT,  -- A reason, or the wording before an edit. Cleared at `expires_at`.
    expires_at REAL
) STRICT;
CREATE INDEX history_by_memory ON history (memory_id);
CREATE INDEX history_by_expiry ON history (expires_at) WHERE expires_at IS NOT NULL;

-- What was forgotten, so that no import brings it back and no backup keeps it.
CREATE TABLE forgotten (
    uid TEXT PRIMARY KEY, scope TEXT NOT NULL, digest BLOB NOT NULL, scrubbed INTEGER NOT NULL DEFAULT 0
) STRICT, WITHOUT ROWID;
CREATE INDEX forgotten_by_digest ON forgotten (digest, scope);
CREATE INDEX forgotten_unscrubbed ON forgotten (uid) WHERE NOT scrubbed;

CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    scope TEXT NOT NULL,
    agent TEXT,
    continuity_id TEXT NOT NULL,
    started_at REAL NOT NULL,
    active_at REAL NOT NULL,
    ended_at REAL,
    expires_at REAL,
    outcome TEXT,
    task TEXT NOT NULL,
    goal TEXT,
    context TEXT  -- JSON
) STRICT;
CREATE INDEX sessions_by_scope ON sessions (scope, started_at);
CREATE INDEX sessions_by_start ON sessions (started_at);
CREATE INDEX sessions_by_continuity ON sessions (continuity_id);
CREATE INDEX sessions_open ON sessions (active_at) WHERE ended_at IS NULL;
CREATE INDEX sessions_by_expiry ON sessions (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE retrievals (
    id TEXT PRIMARY KEY,
    session_id TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    created_at REAL NOT NULL,
    mode TEXT NOT NULL,
    page_size INTEGER,
    procedures INTEGER NOT NULL,  -- How many of the results, from the first, are procedures.
    served INTEGER NOT NULL,      -- How many of the results have been shown.
    results TEXT NOT NULL,        -- JSON: [memory id, relevance, excerpt's span, outdated] for each.
    space INTEGER NOT NULL,
    lexical BLOB NOT NULL,
    vector BLOB,
    query TEXT,
    remarks TEXT  -- JSON: the agent's `retrieval_quality` and `missing`.
) STRICT;
CREATE INDEX retrievals_by_session ON retrievals (session_id);
CREATE INDEX retrievals_by_time ON retrievals (created_at);

-- Outlives its retrieval and its session: it is the ladder's evidence.
CREATE TABLE feedback (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    retrieval_id TEXT NOT NULL,
    session_id TEXT NOT NULL,
    scope TEXT NOT NULL,
    assessment TEXT NOT NULL,
    effect TEXT,
    verdict INTEGER NOT NULL,  -- 1 for, -1 against, 0 neither.
    created_at REAL NOT NULL,
    expires_at REAL,
    space INTEGER NOT NULL DEFAULT 0,  -- These three are the cue: the query that the verdict was about.
    lexical BLOB,
    vector BLOB,
    reason TEXT,
    UNIQUE (memory_id, retrieval_id)
) STRICT;
CREATE INDEX feedback_by_session ON feedback (session_id);
CREATE INDEX feedback_by_scope ON feedback (scope);
CREATE INDEX feedback_neutral ON feedback (created_at) WHERE verdict = 0;
CREATE INDEX feedback_by_expiry ON feedback (expires_at) WHERE expires_at IS NOT NULL;

-- What a host's conversation has been given since it last compacted.
CREATE TABLE injections (
    conversation TEXT NOT NULL,
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    at REAL NOT NULL,
    PRIMARY KEY (conversation, memory_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX injections_by_memory ON injections (memory_id);
CREATE INDEX injections_by_time ON injections (at);

-- The graph, derived from notes. An entity lasts as long as a note mentions it.
CREATE TABLE entities (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    scope TEXT NOT NULL,
    key TEXT NOT NULL,
    kind TEXT NOT NULL,
    UNIQUE (scope, key)
) STRICT;
CREATE TABLE mentions (
    entity_id INTEGER NOT NULL,
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    name TEXT NOT NULL,  -- As this note spells it, so that it goes with the note.
    PRIMARY KEY (entity_id, memory_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX mentions_by_memory ON mentions (memory_id);
CREATE TRIGGER mention_delete AFTER DELETE ON mentions BEGIN
    DELETE FROM entities WHERE id = old.entity_id
        AND NOT EXISTS (SELECT 1 FROM mentions WHERE entity_id = old.entity_id);
END;
CREATE TABLE relations (
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    subject INTEGER NOT NULL,
    predicate TEXT NOT NULL,
    object INTEGER NOT NULL,
    PRIMARY KEY (memory_id, subject, predicate, object)
) STRICT, WITHOUT ROWID;
CREATE INDEX relations_by_subject ON relations (subject);
CREATE INDEX relations_by_object ON relations (object);

CREATE TABLE profiles (
    id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, description TEXT NOT NULL, config TEXT NOT NULL
) STRICT;
CREATE TABLE agents (
    name TEXT PRIMARY KEY,
    profile_id TEXT REFERENCES profiles,
    config TEXT  -- The settings of its profile, once that is deleted.
) STRICT, WITHOUT ROWID;
INSERT INTO profiles SELECT 'mp_' || lower(hex(randomblob(6))), * FROM (VALUES
    ('lean', 'Few hits and no graph, for small context windows',
        '{"tiersEnabled": {"graph": false}, "maxContextChunks": 8}'),
    ('research', 'Many hits from every tier', '{"maxContextChunks": 40}'),
    ('ephemeral', 'Recent conversation only; all that it writes lasts a day',
        '{"tiersEnabled": {"daily": false, "graph": false, "procedural": false},
          "maxContextChunks": 5, "ttlDays": 1}'),
    ('private', 'All that it writes lasts a week', '{"ttlDays": 7}'));

-- Pairs of scopes that look like one project.
CREATE TABLE findings (
    first TEXT NOT NULL,
    second TEXT NOT NULL CHECK (first < second),
    similar INTEGER NOT NULL DEFAULT 0,  -- In content. Likeness of name is worked out when asked.
    dismissed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (first, second)
) STRICT, WITHOUT ROWID;
CREATE INDEX findings_by_second ON findings (second);

CREATE TABLE merges (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    source TEXT NOT NULL UNIQUE,
    target TEXT NOT NULL,
    at REAL NOT NULL,
    moved TEXT NOT NULL  -- JSON: what an undo must put back.
) STRICT;

-- Which Markdown files state each note. `digest` is of the file's wording, which an edit of the note leaves.
CREATE TABLE statements (
    path TEXT NOT NULL,
    digest BLOB NOT NULL,
    memory_id INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    PRIMARY KEY (path, digest, memory_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX statements_by_memory ON statements (memory_id);

-- Markdown files and folders that the daemon keeps in step.
CREATE TABLE watches (
    path TEXT NOT NULL, scope TEXT NOT NULL, agent TEXT, PRIMARY KEY (path, scope)
) STRICT, WITHOUT ROWID;

CREATE TABLE jobs (
    name TEXT PRIMARY KEY, last_run REAL NOT NULL, seconds REAL NOT NULL, report TEXT, error TEXT
) STRICT, WITHOUT ROWID;
"""

MIGRATIONS = [_FORMAT_1]


def format_of(db: apsw.Connection) -> int:
    return int(db.pragma("user_version"))


def migrate(db: apsw.Connection) -> None:
    """Each step commits together with its version mark, so a crash leaves the format before or after it."""
    for done in range(format_of(db), len(MIGRATIONS)):
        with db:
            db.execute(MIGRATIONS[done])
            db.pragma("application_id", APPLICATION_ID)
            db.pragma("user_version", done + 1)
