"""Random sequences of operations against a simple model: nothing shows where or when it should not."""

import shutil
from contextlib import suppress
from dataclasses import dataclass

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from harness import DAY
from slowave_client import Conflict, InvalidInput, NotFound

SCOPES = ["project:a", "project:b", "project:c", "domain:d"]
TEXTS = ["Backups run on Friday", "The logo is teal", "Invoices need a VAT number"]
scopes, texts = st.sampled_from(SCOPES), st.sampled_from(TEXTS)
# No profile; a week's TTL; a day's TTL and no daily tier.
TTL = {None: None, "private": 7 * DAY, "ephemeral": DAY}
agents = st.sampled_from(list(TTL))
NEVER = float("inf")


@dataclass
class Entry:
    text: str
    scope: str
    tier: str
    expires: float
    active: bool = True


def machine_for(world):
    memory = world.client

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            world.stop()
            shutil.rmtree(world.home)
            world.home.mkdir()
            world.start()
            world.configure("[ladder]\nsessions = [2, 6, 12]")
            for agent in filter(None, TTL):
                memory.assign_profile(agent, agent)
            self.entries = {}
            self.aliases = {}
            self.used_in = {text: set() for text in TEXTS}
            self.portable = set()

        def home(self, scope):
            return self.aliases.get(scope, scope)

        def live(self):
            return {
                ref: each for ref, each in self.entries.items() if each.active and each.expires > world.time
            }

        def expiry(self, agent):
            return world.time + TTL[agent] if agent else NEVER

        def check(self, reply, scope, text, agent):
            shown, live = {hit["memory_id"]: hit for hit in reply["memories"]}, self.live()
            for ref, hit in shown.items():
                assert (live[ref].text, live[ref].scope) == (hit["content"], hit["scope"])
                assert agent != "ephemeral" or hit["tier"] == "session"
                if hit["scope"] != self.home(scope):
                    assert (hit["tier"], live[ref].expires) == ("daily", NEVER)
                    assert hit["content"] in self.portable
                    assert hit["scope"].split(":")[0] == self.home(scope).split(":")[0]
            own = {
                ref
                for ref, each in live.items()
                if (each.text, each.scope, each.tier) == (text, self.home(scope), "daily")
            }
            assert agent == "ephemeral" or not own or own & shown.keys()

        @rule(scope=scopes, text=texts, agent=agents)
        def remember(self, scope, text, agent):
            ref = memory.remember(text, scope=scope, agent=agent)["memory_id"]
            entry = self.entries.setdefault(ref, Entry(text, self.home(scope), "daily", 0))
            assert (entry.text, entry.scope) == (text, self.home(scope))
            entry.expires, entry.active = max(entry.expires, self.expiry(agent)), True

        @rule(scope=scopes, text=texts, agent=agents)
        def log(self, scope, text, agent):
            [ref] = memory.log([{"speaker": "user", "content": text}], scope=scope, agent=agent)["memory_ids"]
            self.entries[ref] = Entry(text, self.home(scope), "session", self.expiry(agent))

        @rule(
            scope=scopes,
            text=texts,
            agent=agents,
            assessment=st.sampled_from(["used", "used", "used", "stale"]),
        )
        def recall_and_assess(self, scope, text, agent, assessment):
            session = memory.activate("start", scope=scope, agent=agent)["session_id"]
            reply = memory.recall(text, session_id=session)
            self.check(reply, scope, text, agent)
            for hit in reply["memories"]:
                memory.feedback(
                    reply["retrieval_id"],
                    memory_feedback=[{"memory_id": hit["memory_id"], "assessment": assessment}],
                )
                if assessment == "used":
                    self.used_in[hit["content"]].add(self.home(scope))
                elif hit["scope"] == self.home(scope):
                    self.entries[hit["memory_id"]].active = False

        @rule(text=texts)
        def prove(self, text):
            for scope in SCOPES[:2]:
                self.remember(scope, text, None)
                self.recall_and_assess(scope, text, None, "used")
            self.consolidate()

        @rule()
        def consolidate(self):
            memory.run_job("consolidate")
            self.portable = {text for text, used_in in self.used_in.items() if len(used_in) >= 2}

        @rule(days=st.sampled_from([0.6, 6.7]), erase=st.booleans())
        def let_time_pass(self, days, erase):
            world.wait(days=days)
            if erase:
                memory.run_job("expire")

        @rule(source=scopes, into=scopes)
        def merge(self, source, into):
            with suppress(Conflict, InvalidInput, NotFound):
                target = memory.call("scopes.merge", source=source, target=into)["target"]
                held = {
                    each.text: each
                    for each in self.live().values()
                    if (each.scope, each.tier) == (target, "daily")
                }
                for entry in self.live().values():
                    if (entry.scope, entry.tier) == (source, "daily") and (twin := held.get(entry.text)):
                        twin.expires, entry.active = max(twin.expires, entry.expires), False
                for entry in self.entries.values():
                    entry.scope = target if entry.scope == source else entry.scope
                self.aliases = {
                    alias: target if home == source else home for alias, home in self.aliases.items()
                }
                self.aliases[source] = target

        @precondition(lambda self: self.live())
        @rule(data=st.data())
        def forget(self, data):
            ref = data.draw(st.sampled_from(sorted(self.live())))
            erased = [self.entries.pop(each) for each in memory.forget(ref)["erased"]]
            assert len({(each.text, each.scope, each.tier) for each in erased}) == 1

        @rule()
        def restart(self):
            world.restart()

        @invariant()
        def every_scope_sees_only_what_it_may(self):
            assert {
                each["memory_id"] for each in memory.list(all_scopes=True)["memories"]
            } == self.live().keys()
            for scope in SCOPES:
                for text in TEXTS:
                    self.check(memory.search(text, scope=scope), scope, text, None)

    return Machine


def test_nothing_shows_outside_its_scope_stage_tier_or_lifetime(world):
    options = settings(max_examples=10, stateful_step_count=25, suppress_health_check=list(HealthCheck))
    run_state_machine_as_test(machine_for(world), settings=options)
