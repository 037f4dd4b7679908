"""Entities, relations and the keys by which a query finds them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slowaved.memory.extraction import MAX_ENTITIES, MAX_QUERY_KEYS, entity, extract, keys_in


def test_spellings_of_one_name_share_a_key() -> None:
    spellings = ["PaymentService", "payment_service", "the payment service", "`payment-service`"]
    assert len({entity(name).key for name in spellings}) == 1
    assert len({entity(name).key for name in ("C", "C++", "C#")}) == 3


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Edit src/app/main.py, then run build_index().",
            {"src/app/main.py": "path", "build_index()": "symbol"},
        ),
        (
            "Restart the payment service after installing @acme/ui.",
            {"payment service": "service", "@acme/ui": "package"},
        ),
        ("Priya is on leave until June", {"Priya": "person"}),
        ("Ask Dana Wu about Postgres.", {"Dana Wu": "person", "Postgres": "name"}),
        ("仓库运行backup.sh脚本", {"backup.sh": "path"}),
        ("Backups run on Friday. Training is slow. Third-party code is read-only.", {}),
        ("The key is [REDACTED:github_token]", {}),
    ],
)
def test_entities(text: str, expected: dict[str, str]) -> None:
    assert {found.name: found.kind for found in extract(text)[0]} == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("checkout-service depends on ledger-api", ["checkout-service depends_on ledger-api"]),
        ("ledger-api is owned by Priya", ["Priya owns ledger-api"]),
        ("Priya owns ledger-api", ["Priya owns ledger-api"]),
        ("Billing calls Stripe and Adyen", ["Billing calls Stripe", "Billing calls Adyen"]),
        ("Billing calls Stripe and runs on Nomad", ["Billing calls Stripe", "Billing runs_on Nomad"]),
        ("Billing calls Stripe and Search uses Solr", ["Billing calls Stripe", "Search uses Solr"]),
        ("The auth service stores its sessions in Redis.", ["auth service stores_in Redis"]),
        ("Memcached was replaced by Redis", ["Redis replaces Memcached"]),
        ("checkout depends on ledger.", ["checkout depends_on ledger"]),
        ("ledger-api is owned by the billing team", ["billing team owns ledger-api"]),
        ("checkout-service does not depend on ledger-api", []),
        ("checkout-service no longer calls ledger-api", []),
        ("Recording on Android runs in TrackingService", []),
        ("It depends on the weather", []),
    ],
)
def test_relations(text: str, expected: list[str]) -> None:
    assert [f"{r.subject.name} {r.predicate} {r.object.name}" for r in extract(text)[1]] == expected


def test_a_query_reaches_a_note_two_hops_away() -> None:
    reached = set(keys_in("who can help with the checkout service?"))
    for note in (
        "checkout-service depends on ledger-api",
        "LedgerAPI is owned by Priya",
        "Priya is on leave",
    ):
        keys = {found.key for found in extract(note)[0]}
        assert keys & reached
        reached = keys


def test_a_long_prompt_keeps_the_names_in_its_closing_question() -> None:
    keys = keys_in(" ".join(f"filler{n}" for n in range(5000)) + " who owns the ledger api?")
    assert entity("ledger-api").key in keys
    assert len(keys) == MAX_QUERY_KEYS


def test_entities_are_limited() -> None:
    entities, relations = extract(". ".join(f"job_{n} calls job_{n + 1}" for n in range(200)))
    assert len(entities) == MAX_ENTITIES
    assert relations


PIECES = [
    "Priya",
    "ledger-api",
    "owns",
    "is",
    "owned",
    "by",
    "the",
    "service",
    "and",
    ",",
    ".",
    "`",
    "a/b.py",
    "'s",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map(" ".join))
def test_relations_join_listed_entities_that_their_names_find_again(text: str) -> None:
    entities, relations = extract(text)
    assert len({found.key for found in entities}) == len(entities)
    assert all(found.key == entity(found.name).key for found in entities)
    assert all(r.subject in entities and r.object in entities and r.subject != r.object for r in relations)
    assert all(keys_in(text))
