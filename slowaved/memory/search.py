"""The one search that serves every retrieval, and enforces the agent's profile on it."""

import heapq
from dataclasses import dataclass, field, replace
from datetime import timedelta

from slowaved.memory import graph, ladder, notes, precedence, procedures, profiles, refs, scopes, sessions
from slowaved.memory.core import Call, Reply
from slowaved.memory.fields import (
    Chunks,
    LocalTime,
    Mode,
    Name,
    QueryText,
    Relevance,
    Scope,
    Zone,
    rfc3339,
    seconds,
)
from slowaved.memory.hits import Hit, best_first
from slowaved.memory.intake import without_echo
from slowaved.memory.sessions import Author
from slowaved.retrieval import features
from slowaved.retrieval.query import Query
from slowaved.retrieval.ranking import rank
from slowaved.store import rows
from slowaved.store.rows import Db, Memory

MAX_PROCEDURES = 3
SPARE_HITS = 6  # Ranked beyond the cap, to stand in for those that feedback or a duplicate removes.
FOREIGN_PENALTY = 0.85
CLIMBED_HITS = 40
FOREIGN_SHELVES = 8  # Of each tier: only the scopes with the nearest text are ranked in full.
# Feedback carries over to a query in proportion as it resembles the one that the feedback was about.
CUE_FLOOR, CUE_CERTAIN, CUES = 0.5, 0.72, 64
USED_LIFT = 0.55  # Of the way to 1. Enough for a memory that a like task used to pass 0.5 on that alone.
# Enough for strength and successors to matter; what scores lower is not even read from the database.
HYDRATION_MARGIN = 0.25
GRAPH_RELEVANCE = (0.58, 0.55, 0.52)  # By hops. Low, so that a stricter profile sheds these first.
MAX_GRAPH_NOTES = 4
MAX_GRAPH_FACTS = 10
_DAY_END = timedelta(days=1, microseconds=-1)


@dataclass
class Request:
    author: Author
    text: str
    mode: Mode = "strict_scope"
    limit: int | None = None
    min_relevance: float | None = None
    since: str | None = None
    until: str | None = None
    timezone: str | None = None
    conversation: str | None = None  # Its own turns, and what it was given before, are left out.
    explain: bool = False


@dataclass
class Found:
    scope: str
    query: Query
    space: int
    explain: bool
    suffix: str | None
    user_profile: list[Memory] = field(default_factory=list)
    memories: list[Hit] = field(default_factory=list)
    entities: list[Reply] = field(default_factory=list)
    procedures: list[tuple[Hit, Reply]] = field(default_factory=list)
    truncated: bool = False  # The cap left out hits that passed the threshold.


def search(
    call: Call,
    *,
    scope: Scope | None = None,
    query: QueryText,
    agent: Name | None = None,
    mode: Mode = "strict_scope",
    limit: Chunks | None = None,
    min_relevance: Relevance | None = None,
    since: LocalTime | None = None,
    until: LocalTime | None = None,
    timezone: Zone | None = None,
    explain: bool = False,
) -> Reply:
    """Searches without a session. `explain` adds the signals of each hit, and the hits that were dropped."""
    author = sessions.author_of(call, scope, None, agent)
    found = find(
        call, Request(author, query, mode, limit, min_relevance, since, until, timezone, explain=explain)
    )
    return {
        "scope": found.scope,
        "memories": [hit.present(found.scope, explain=found.explain) for hit in found.memories]
        + found.entities,
        "procedures": [reply for _, reply in found.procedures],
        "user_profile": [refs.in_full(note) for note in found.user_profile],
    }


def find(call: Call, request: Request) -> Found:
    core, zone = call.core, call.zone(request.timezone)
    if (model := core.models.get()) is None:
        call.warn("model_unavailable", f"searched by keywords only: {core.models.why_not_ready()}")
    since = seconds(request.since, zone) if request.since else None
    until = seconds(request.until, zone) if request.until else None
    if until is not None and ":" not in (request.until or ""):  # A bare date includes its whole day.
        until += _DAY_END.total_seconds()
    text = without_echo(request.text)
    query = Query.parse(text, model.encoder if model else None, core.now(), zone, since, until)
    with core.store.read() as db:
        core.library.use(model)
        found = _Search(call, db, request, query).run()
    for hit in found.memories:
        hit.focus(query)
    return found


class _Search:
    """One search, while it holds the store."""

    def __init__(self, call: Call, db: Db, request: Request, query: Query) -> None:
        self.db, self.request, self.query = db, request, query
        self.library = call.core.library
        self.scope = request.author.scope
        self.explain = request.explain or request.mode == "debug"
        self.config, assigned, _ = profiles.policy(call.core, db, request.author.agent)
        self.tiers = self.config.tiersEnabled
        self.cap, self.threshold = self.config.maxContextChunks, self.config.minRelevanceScore
        if request.limit is not None:
            self.cap = min(self.cap, request.limit) if assigned else request.limit
        if request.min_relevance is not None:
            self.threshold = max(self.threshold, request.min_relevance) if assigned else request.min_relevance
        self.given = (
            set(
                rows.column(
                    db, "SELECT memory_id FROM injections WHERE conversation = ?", request.conversation
                )
            )
            if request.conversation
            else set()
        )
        self.cues = self._cues()

    def run(self) -> Found:
        found = Found(
            self.scope, self.query, self.library.space, self.explain, self.config.systemPromptSuffix
        )
        if self.tiers.profile:
            profile = notes.user_profile(self.db, self.query.now)
            found.user_profile = [note for note in profile if note.id not in self.given]
        hits = self._gather()
        if self.tiers.daily:
            precedence.show_claims_once(hits, self.scope)
            precedence.put_newer_first(self.db, self.library, hits, self.query, self.threshold)
            precedence.mark_repeating_turns(self.db, self.library, hits, self.query, self.scope)
        kept = self._select(hits, found)
        if self.tiers.graph and len(kept) < self.cap:
            self._follow_graph(hits, kept, found)
        if self.explain:
            room = self.cap - len(kept) - len(found.entities)
            kept += [hit for hit in hits if hit not in kept][:room]
        for hit in kept:
            if hit.memory.tier == "procedural":
                reply = procedures.present(self.db, hit.memory, self.query.now)
                extra = hit.explanation() if self.explain else {}
                found.procedures.append((hit, reply | {"relevance": round(hit.relevance, 4)} | extra))
            else:
                found.memories.append(hit)
        return found

    def _gather(self) -> list[Hit]:
        """Every candidate of the enabled tiers that this scope may see, best first."""
        own = [
            hit
            for tier in ("daily", "procedural", "session")
            if getattr(self.tiers, tier)
            for hit in self._rank(tier, self.scope, self.cap + SPARE_HITS)
        ]
        foreign = {hit.memory.id: hit for hit in self._from_other_scopes()}
        for hit in foreign.values():
            hit.set("other_scope", hit.relevance * FOREIGN_PENALTY)
        if self.tiers.daily:
            self._add_climbed(foreign)
            if self.request.mode == "debug":
                superseded = self._rank("superseded", self.scope, self.cap)
                own += [hit for hit in superseded if hit.memory.status == "retired"]
        hits = best_first(own + list(foreign.values()))
        for hit in hits:
            if hit.memory.status != "active":
                hit.dropped = f"retired as {hit.memory.stale_reason}"
        self._put_home_first(hits)
        return hits

    def _rank(self, kind: str, scope: str, limit: int) -> list[Hit]:
        shelf = self.library.shelf(self.db, kind, scope)
        if not len(shelf):
            return []
        ranked = rank(
            shelf,
            self.query,
            lambda ids: features.load_tokens(self.db, ids, self.library.space),
            limit,
            also=[memory_id for memory_id, (verdict, _) in self.cues.items() if verdict > 0],
            skip_conversation=self.request.conversation,
            explain=self.explain,
        )
        floor = 0 if self.explain else self.threshold - HYDRATION_MARGIN
        ranked = [each for each in ranked if each.relevance >= floor or each.id in self.cues]
        stored = rows.by_id(self.db, (each.id for each in ranked))
        hits = [Hit(stored[each.id], each.relevance, dict(each.signals)) for each in ranked]
        for hit in hits:
            self._apply_feedback(hit)
        return hits

    def _cues(self) -> dict[int, tuple[int, float]]:
        """For each memory judged under a query like this one: the nearest verdict, and its weight."""
        shelf = self.library.shelf(self.db, "cues", self.scope)
        timeless = replace(self.query, since=None, until=None)
        near = dict(shelf.nearest(timeless, CUE_FLOOR, CUES)) if len(shelf) else {}
        if not near:
            return {}
        sql = f"SELECT id, memory_id, verdict FROM feedback WHERE id IN {rows.EACH}"
        judged = sorted(self.db.execute(sql, (rows.each(near),)), key=lambda row: (near[row[0]], row[0]))
        return {
            memory_id: (verdict, min(1.0, (near[cue] - CUE_FLOOR) / (CUE_CERTAIN - CUE_FLOOR)))
            for cue, memory_id, verdict in judged
        }

    def _apply_feedback(self, hit: Hit) -> None:
        if hit.memory.tier == "procedural":
            hit.shift("record", procedures.standing(self.db, hit.memory, self.query.now))
        else:
            hit.shift("strength", hit.memory.strength - 1)
        verdict, weight = self.cues.get(hit.memory.id, (0, 0.0))
        if verdict > 0:
            hit.set("used_before", hit.relevance + (1 - hit.relevance) * USED_LIFT * weight**2)
        elif verdict < 0 and weight == 1:
            hit.dropped = "marked irrelevant for a query like this one"
        elif verdict < 0:
            hit.shift("irrelevant_before", -weight)

    def _from_other_scopes(self) -> list[Hit]:
        mode, kind = self.request.mode, scopes.kind_of(self.scope)
        hits: list[Hit] = []
        for tier in ("daily", "session"):
            if mode == "strict_scope" or not getattr(self.tiers, tier):
                continue
            others = [
                other
                for other in scopes.holding(self.db, tier)
                if other != self.scope and (mode != "default" or scopes.kind_of(other) == kind)
            ]
            if len(others) > FOREIGN_SHELVES:
                others = self._nearest_scopes(tier, others)
            hits += [hit for other in others for hit in self._rank(tier, other, self.cap)]
        return hits

    def _nearest_scopes(self, tier: str, others: list[str]) -> list[str]:
        best = [
            (similarity, other)
            for other in others
            for _, similarity in self.library.shelf(self.db, tier, other).nearest(self.query, 0, 1)
        ]
        return [other for _, other in heapq.nlargest(max(FOREIGN_SHELVES, self.cap), best)]

    def _add_climbed(self, foreign: dict[int, Hit]) -> None:
        """What has generalized to cover this scope. It replaces the same memory found by a wider mode."""
        floor = 0 if self.explain else self.threshold
        climbed = [
            hit
            for hit in self._rank("climbed", "", CLIMBED_HITS)
            if hit.memory.scope != self.scope and hit.relevance >= floor and not ladder.obstacle(hit.memory)
        ]
        for hit in climbed:
            memory = hit.memory
            refusal = ladder.refusal(self.db, memory, self.scope, self.query.now)
            related = (
                scopes.kind_of(memory.scope) == scopes.kind_of(self.scope)
                and not refusal
                and not self._knows_subject(memory)
            )
            if refusal == "wrong" or (memory.stage == ladder.PORTABLE and not related):
                continue
            if memory.stage == ladder.CONTEXTUAL and not related:
                hit.set("other_scope", hit.relevance * FOREIGN_PENALTY)
            foreign[memory.id] = hit

    def _knows_subject(self, foreign: Memory) -> bool:
        stored = features.load(self.db, [foreign.id], self.library.space)[foreign.id]
        vector = stored.vectors and stored.vectors[: self.library.dimensions]
        subject = replace(self.query, lexical=stored.lexical, vector=vector, since=None, until=None)
        near = self.library.shelf(self.db, "daily", self.scope).nearest(
            subject, precedence.SAME_SUBJECT, SPARE_HITS
        )
        return any(note.type != "outcome" for note in rows.by_id(self.db, dict(near)).values())

    def _put_home_first(self, hits: list[Hit]) -> None:
        live = [hit for hit in hits if precedence.is_note(hit) and not hit.dropped]
        abroad = [hit for hit in live if hit.memory.scope != self.scope and hit.relevance >= self.threshold]
        at_home = [hit for hit in live if hit.memory.scope == self.scope]
        if abroad and at_home:
            similarity = precedence.similarities(
                self.db, self.library, [hit.memory for hit in abroad + at_home]
            )
            for foreign in abroad:
                for local in at_home:
                    if similarity(foreign.memory, local.memory) >= precedence.SAME_SUBJECT:
                        precedence.put_before(hits, local, foreign, "own_scope")

    def _select(self, hits: list[Hit], found: Found) -> list[Hit]:
        kept: list[Hit] = []
        room_for_procedures = MAX_PROCEDURES
        for hit in hits:
            if hit.dropped:
                continue
            if hit.relevance < self.threshold:
                hit.dropped = f"below the threshold of {self.threshold:g}"
            elif hit.memory.id in self.given:
                hit.dropped = "already given to this conversation"
            elif len(kept) == self.cap or (hit.memory.tier == "procedural" and not room_for_procedures):
                hit.dropped, found.truncated = "beyond the cap", True
            else:
                room_for_procedures -= hit.memory.tier == "procedural"
                kept.append(hit)
        return kept

    def _follow_graph(self, hits: list[Hit], kept: list[Hit], found: Found) -> None:
        """Adds only to what text search found, into the room that it left."""
        if self.threshold > GRAPH_RELEVANCE[0] or not (
            seeds := graph.named_in(self.db, self.scope, self.query.text)
        ):
            return
        now = self.query.now
        reach = graph.around(self.db, seeds, now)
        ceiling = min((hit.relevance for hit in kept), default=1.0)
        if self.tiers.daily:
            anchors = [hit.memory.id for hit in kept[:MAX_GRAPH_NOTES] if hit.memory.scope == self.scope]
            self._add_connected(graph.connected_notes(self.db, reach, anchors, now), hits, kept, ceiling)
        # The relations are worth a hit of their own when no single note that is shown states them all.
        stated_in = {edge.memory_id for edge in reach.edges}
        worthwhile = len(stated_in) > (1 if self.tiers.daily else 0) and not stated_in <= self.given
        if worthwhile and len(kept) < self.cap and self.query.since is None and self.query.until is None:
            edges = reach.edges[:MAX_GRAPH_FACTS]
            named = graph.nodes(self.db, reach.hops, now)
            node = named[min(edges[0].subject, edges[0].object, key=reach.hops.__getitem__)]
            ceiling = min((hit.relevance for hit in kept), default=1.0)
            found.entities.append(
                {
                    "memory_id": node.ref,
                    "content": graph.describe(edges, named),
                    "tier": "graph",
                    "type": node.kind,
                    "scope": self.scope,
                    "stage": "scoped",
                    "occurred_at": rfc3339(node.occurred_at),
                    "relevance": round(min(GRAPH_RELEVANCE[0], ceiling), 4),
                    "notes": [f"sch_{each}" for each in dict.fromkeys(edge.memory_id for edge in edges)],
                }
            )

    def _add_connected(
        self, connected: dict[int, tuple[int, int]], hits: list[Hit], kept: list[Hit], ceiling: float
    ) -> None:
        shown_claims = {hit.memory.claim for hit in kept}
        turned_down = {each for each, (verdict, weight) in self.cues.items() if verdict < 0 and weight == 1}
        barred = self.given | turned_down | {hit.memory.id for hit in kept}
        wanted = [each for each in connected if each not in barred][:MAX_GRAPH_NOTES]
        stored = rows.by_id(self.db, wanted)
        named = graph.nodes(self.db, {connected[each][1] for each in wanted}, self.query.now)
        for memory in map(stored.__getitem__, wanted):
            hops, entity = connected[memory.id]
            relevance = min(GRAPH_RELEVANCE[hops], ceiling)
            fits = relevance >= self.threshold and len(kept) < self.cap
            if fits and memory.claim not in shown_claims and precedence.in_window(memory, self.query):
                outdated = bool(memory.outdated_by or memory.doubted)
                kept.append(
                    Hit(memory, relevance, {"graph": relevance}, outdated=outdated, via=named[entity].name)
                )
                hits[:] = [hit for hit in hits if hit.memory.id != memory.id]
                shown_claims.add(memory.claim)
