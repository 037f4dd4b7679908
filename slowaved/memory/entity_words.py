"""The English vocabulary by which entities and relations are found: tables only."""

from slowaved.memory.claim_words import word_set

# Each predicate's phrases, once auxiliaries and adverbs are left out.
ACTIVE = {
    "depends_on": "depends on, depend on, relies on, rely on, requires, require, needs, imports, built on",
    "calls": "calls, call, invokes, talks to, talk to, connects to, queries, sends requests to, proxies to",
    "uses": "uses, use, using, wraps, built with, written in, goes through, go through, powered by",
    "owns": "owns, own, maintains, maintain, leads, manages, responsible for, owner of, maintainer of",
    "runs_on": "runs on, run on, running on, runs in, deployed on, deployed to, deploys to,"
    " hosted on, hosted in",
    "stores_in": "stores in, store in, stored in, writes to, write to, persists to, persists in,"
    " keeps in, saves to, saves in, cached in, caches in, backed by",
    "reads_from": "reads from, read from, reads, consumes, consumes from, subscribes to, comes from",
    "publishes_to": "publishes to, published to, sends to, emits to, pushes to",
    "replaces": "replaces, replaced, supersedes, superseded",
    "defined_in": "defined in, lives in, live in, implemented in, declared in, located in, configured in",
    "part_of": "part of, belongs to, member of",
    "works_on": "works on, working on",
    "reports_to": "reports to",
}
# Phrases whose subject is the relation's object.
PASSIVE = {
    "depends_on": "required by, needed by, imported by",
    "calls": "called by, called from, invoked by, queried by",
    "uses": "used by, wrapped by",
    "owns": "owned by, maintained by, led by, managed by, owner",
    "reads_from": "read by, consumed by",
    "replaces": "replaced by, replaced with, superseded by",
    "runs_on": "hosts",
    "part_of": "contains, includes",
}
# Verbs that take a thing before their preposition: "stores its sessions in Redis".
SPLIT_VERBS = word_set("stores store keeps saves persists caches writes reads publishes sends emits pushes")
# Predicates whose subject, if a capitalised word, is a person.
PERSONAL = word_set("owns works_on reports_to")
PERSON_VERBS = word_set(
    "said says asked asks prefers wants likes thinks wrote reviews approves approved decided knows joined"
    " left suggested mentioned told works"
)
PERSON_STATES = word_set("leave vacation holiday call sabbatical away sick")
PERSON_LEADS = word_set("ask ping contact cc tell email thanks")

ARTICLES = word_set("the a an our its their my your")
SINGULAR_VERBS = word_set("is was has does isn't wasn't hasn't doesn't will won't")
PREPOSITIONS = word_set("on in for of from with to at")
PLURAL_VERBS = word_set(
    "are were have use call depend rely require own run go live store write read talk maintain"
)
SKIPPED = ARTICLES | word_set(
    "is are was were be been being has have had will must should can now also still only always currently"
    " directly mostly heavily all both which that"
)

# Nouns that make a name of the word before them, and the kind of thing so named.
HEADS = {
    **dict.fromkeys(
        word_set(
            "service svc api server worker gateway daemon proxy db database cluster queue pipeline bucket"
        ),
        "service",
    ),
    **dict.fromkeys(word_set("package library lib sdk crate module plugin"), "package"),
    "team": "name",
}
EXTENSIONS = word_set(
    "py pyi js jsx ts tsx mjs go rs rb java kt swift c h cc cpp hpp cs php sh sql md rst txt json jsonl"
    " yaml yml toml ini cfg conf env lock xml html css scss proto tf gradle csv db log plist vue ipynb mod"
    " properties"
)
FOLDERS = word_set(
    "src lib internal cmd pkg app apps docs tests test scripts tools config conf db bin packages services"
)
FILE_NAMES = word_set("Makefile Dockerfile Podfile Gemfile Jenkinsfile Justfile Procfile README")

# Often capitalised, or found where a name could stand, yet too general to connect two notes.
COMMON = word_set(
    "monday tuesday wednesday thursday friday saturday sunday january february march april may june july"
    " august september october november december today tomorrow yesterday api apis http https url urls uri"
    " json xml yaml html css sql id ids ui ux cli sdk cpu gpu gpus ram os ok todo utc pr prs ci db kb mb"
    " gb tb ms am pm get post put patch delete update create null true false none e.g i.e etc vs and/or"
    " n/a i/o everything everyone nothing nobody someone something anything anyone always never please"
    " note new old same other another every each one two three first last next main default local shared"
    " separate single whole real public private internal external remote own code data test tests file"
    " files user users app apps project repo work time life thing things people team error errors input"
    " output name value build release version support access money production staging dev use run using"
    " running yes yeah hey hi wow thanks oh well also still just however otherwise instead only even like"
    " make keep set add check start stop restart call deploy avoid prefer let service server worker"
    " database library package module queue cluster client web foreground background js pdf csv ascii"
    " unicode utf-8 qa english"
)
