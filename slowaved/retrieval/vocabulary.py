"""The English word lists that retrieval uses. Other languages get by on term rarity alone."""


def _listed(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Function words only. `go`, `make` and `done` name things in a programmer's notes, so they stay searchable.
STOP_WORDS = _listed("""
    a about above after again against all also am an and another any anything are aren as at be because been
    before being below between both but by can cannot could couldn did didn do does doesn doing don during
    each either else ever few for from further had hadn has hasn have haven having he her here hers herself
    him himself his how i if in into is isn it its itself just many me might more most much must my myself
    no nor not of on once only onto or other our ours ourselves over own please quite rather really same
    shall she should shouldn since so some something such than that the their theirs them themselves then
    there these they this those though through to too until upon us very via was wasn we were weren what
    whats when where whether which while who whom whose why will with within would wouldn yet you your yours
    yourself
""")

# These name a part in the dialogue. In a query, "user" is nearly always about something else.
ROLES = _listed("user assistant system tool")

TIME_WORDS = _listed("""
    yesterday today tonight tomorrow ago last next recently week weeks weekend month months year years
    monday tuesday wednesday thursday friday saturday sunday
""")

# A prompt made of these words and stop words alone asks for nothing, provided that one is a courtesy.
COURTESIES = _listed("""
    thanks thank thx ty cheers ok okay k yes yep yeah yup nope sure hi hey morning afternoon evening
    bye goodbye great perfect awesome cool nice good excellent brilliant lgtm sorry alright fine wow lol haha
    continue proceed ahead worked works got nevermind appreciate appreciated
""")
CHATTER = _listed("""
    work working done fixed solved helped help helps helpful lot job sounds looks seems makes sense go going
    keep carry now right well trick see later tomorrow today day night let never mind bunch indeed exactly
    needed wanted like charm way one worries problem understood still try stop wait oh ah hmm everything hello
    call
""")

# A turn made of these words and stop words alone only reacts to another. "Yes" can be an answer, so it is none.
REACTIONS = (COURTESIES - {"yes", "nope", "worked", "works"}) | _listed("""
    oh ohh ah ahh aw aww hm hmm um uh ugh omg lmao hahaha hehe yay whoa true right totally exactly amazing
    hello sounds
""")

# With a time phrase, a question made of these words asks for whatever dates from that time.
RECOLLECTION = _listed("""
    happen happened happening work worked working done discuss discussed talk talked say said tell told
    learn learned learnt decide decided decision decisions note notes noted remember remembered memory
    memories store stored save saved show list summarize summarise summary recap remind new change changed
    changes everything things go going went up log logged write wrote record recorded give get accomplish finish
    complete achieve ship make progress catch overview status report update project repo team far
""")

# A question made of one of these and the words below asks for the notes of a type: "what are my preferences?"
TYPE_NAMES = {
    ("preference",): _listed("preferences"),
    ("constraint", "instruction"): _listed("rules constraints instructions conventions guidelines"),
    ("lesson", "warning"): _listed("lessons warnings gotchas pitfalls"),
    ("task",): _listed("tasks todo todos"),
    ("open_question",): _listed("questions"),
    ("decision",): _listed("decisions decide"),
}
OVERVIEW = _listed("""
    list show give tell remind learned made stored saved know known follow open pending outstanding left
    current standing still far project repo team user
""")

# Past forms and plurals that the stemmer does not bring back to their base.
IRREGULAR = dict(
    pair.split(":")
    for pair in _listed("""
        ate:eat became:become began:begin begun:begin bought:buy broke:break broken:break brought:bring
        built:build came:come caught:catch children:child chose:choose chosen:choose drew:draw drawn:draw
        driven:drive drove:drive fell:fall felt:feel flew:fly forgot:forget fought:fight found:find gave:give
        given:give gone:go got:get gotten:get grew:grow grown:grow heard:hear held:hold kept:keep knew:know
        known:know lost:lose made:make meant:mean met:meet paid:pay ran:run rode:ride said:say sang:sing
        saw:see seen:see sent:send shot:shoot slept:sleep sold:sell spent:spend spoke:speak taken:take
        taught:teach thought:think threw:throw thrown:throw told:tell took:take went:go won:win wore:wear
        written:write wrote:write
    """)
)

# These shape a question ("what kind of", "did she mention") and seldom appear in its answer.
FRAMING = _listed("kind type sort mention describe say tell recently likely thing know remember")
