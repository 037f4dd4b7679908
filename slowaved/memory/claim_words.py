"""The English vocabulary by which notes are compared: tables only.

A word in none of these tables counts as content, so a gap here keeps two notes apart and never merges them.
"""


def word_set(listing: str) -> frozenset[str]:
    return frozenset(listing.split())


def _groups(listing: str) -> dict[str, str]:
    """Each word of the comma-separated groups, mapped to the first word of its group."""
    return {word: group.split()[0] for group in listing.split(",") for word in group.split()}


AUXILIARIES = word_set(
    "is are am was were be been being has have had do does did must should shall will would can could may"
    " might gets get got needs need"
)
FILLERS = AUXILIARIES | word_set(
    "a an the this that these those it its we our us you your i my me they their them there here please"
    " always every each any also just really very of as so which sure ensure remember yes yeah ok okay"
    " well still"
)
# Auxiliaries that change what is claimed: permission is not duty, and the past is not the present.
MOODS = _groups("may can could might, was were had")
NEGATIONS = word_set(
    "not no never cannot without avoid avoids avoided neither nor none nothing nobody forbidden"
    " prohibited banned disallowed"
)
# Small words that give the words around them their roles.
LINKS = word_set("to from into onto in on at for with by via through per and but because than when if while")
# Links whose object is a condition, so that "X for caching" and "X for queues" can both hold.
CONDITIONS = word_set("for when if while during")
# Links and quantifiers that must agree, with their object, for two notes to say the same.
MARKS = _groups(
    "before prior, after, over, under, above, below, until, unless, except, only, or, most, least, more,"
    " less fewer, some, sometimes, usually, off, up, down, inside, outside, during"
)

# Words that say that something has changed.
CHANGE_WORDS = word_set(
    "now nowadays anymore instead switched moved migrated changed replaced replaces renamed raised"
    " lowered increased decreased reduced bumped upgraded downgraded extended shortened dropped removed"
    " retired deprecated superseded supersedes stopped reverted relocated doubled halved formerly"
    " previously henceforth correction discontinued rewritten rewrote ported"
)
CHANGE_PHRASES = word_set(
    "no+longer any+more took+over taken+over going+forward is+gone are+gone cut+to up+from down+from"
)

# Verbs common in notes. They end a sentence's subject, or show that it is an order and has none.
VERBS = word_set(
    "use run go take live keep write read send call own store prefer require allow support accept return"
    " expire last listen bind deploy publish retry hold serve cover contain come happen start stop open"
    " close reset refresh trigger target point depend follow maintain handle manage lead review wait cost"
    " include emit put set make add pin indent format install build sign log sit stay rotate talk connect"
    " ship work meet want like"
)
# Roles with one holder, where another subject is another value.
SOLE_ROLES = word_set("own owner lead maintain maintainer manage main primary default responsible")
# Titles that many bear, even after "our".
COMMON_TITLES = word_set("customer client partner vendor supplier sponsor competitor colleague friend user")
MONTHS = word_set("january february march april may june july august september october november december")
# Verbs whose objects add up: that a thing supports X says nothing against its supporting Y.
ADDITIVE = word_set(
    "support include contain accept depend call like love enjoy offer provide expose know add fix"
    " allergic speak dislike hate"
)
CHOICES = word_set("use prefer choose pick target")
# Words that carry a sentence and add no fact, which a paraphrase may bring in or leave out.
CARRIERS = word_set("use using used all make")
LIGHT_WORDS = CARRIERS | word_set(
    "follow format style convention write written keep kept store run execute go done put set require"
    " required stick adhere apply rule standard project repo repository code codebase team everything"
    " everywhere time first new value way change file include add prefer preferred default mandatory live"
    " belong represent express manage handle perform get given create"
)
# Light words that do tell two notes apart when each has its own: "write the tests" and "run the tests".
ACTIONS = tuple(map(word_set, ("write create add", "run", "format", "keep store", "change")))
# Light beside a changed value ("the new limit is 8"), yet a fact in a paraphrase ("use the new API").
SELECTORS = word_set("new default")
PERMISSIONS = word_set("allow permit")
SYNONYMS = _groups(
    "lint linter, config configuration, repo repository, doc documentation, db database, production prod,"
    " development dev, max maximum, min minimum, directory folder dir, run ran execute, write written"
    " wrote, keep kept, build built, send sent, go goes went, delete erase, start begin, dependency dep,"
    " app application, env environment, store save, auth authentication, secret credential, check verify,"
    " choose chose chosen, hold held, take taken"
)

# Circumstances that exist side by side: notes that name different members of one family can both be true.
FAMILIES = tuple(
    map(
        word_set,
        (
            "production staging development test sandbox live local ci qa beta preview canary debug release",
            "ios android macos mac linux windows web mobile desktop tablet phone",
            "free pro premium enterprise basic paid trial",
            "frontend backend client server",
            "inbound outbound incoming outgoing",
            "internal external",
            "primary replica secondary",
            "max min",
            "upload download",
            "weekday weekend",
            "eu us uk europe asia apac emea",
        ),
    )
)
# Nouns after which a number names one of a series, and is no quantity.
LABELS = word_set(
    "ticket issue pr bug note item step task case incident number fact entry record story phase sprint"
    " chapter rule adr rfc memory order customer tenant shard batch"
)

_ONES = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen"
    " sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SMALL_NUMBERS = dict(zip(f"{_ONES} {_TENS}".split(), [*range(20), *range(20, 100, 10)], strict=True))
SCALES = {"dozen": 12, "hundred": 100, "thousand": 1_000, "million": 1_000_000}
UNITS = _groups(
    "ms millisecond milliseconds msec, s sec secs second seconds, min mins minute minutes, h hr hrs hour"
    " hours, d day days, week weeks, month months, year years yr, % percent, byte bytes, kb kilobyte"
    " kilobytes, mb megabyte megabytes, gb gigabyte gigabytes, tb terabyte terabytes, kib, mib, gib, px"
    " pixel pixels, char chars character characters, am, pm, k, m, x"
)
TIME_UNITS = word_set("ms s min h d week month year")
