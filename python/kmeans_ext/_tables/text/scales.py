"""The order of the usual English rating scales."""

import re
from collections.abc import Sequence

# Fewer answers lie on a line in any order.
FEWEST_LEVELS = 3
MOST_ANSWERS = 15

# Answers that have no place on a scale, and count as blanks.
OFF_SCALE = frozenset([
    "don't know", "dont know", "do not know", "i don't know", "don't know/not sure", "not sure",
    "unsure", "can't say", "no opinion", "no answer", "no response", "not applicable",
    "does not apply", "prefer not to say", "prefer not to answer", "refused", "unknown", "other",
    "not rated", "missing", "na", "-",
])  # fmt: skip

# Scales whose steps have names of their own. Names with | between them are one step.
_LADDERS = (
    "never|none of the time|not at all < almost never|hardly ever|very rarely"
    " < rarely|seldom|a little of the time < once in a while|occasionally"
    " < sometimes|some of the time < about half the time|half the time < fairly often"
    " < often|frequently|regularly < very often|very frequently < usually|most of the time"
    " < almost always|nearly always < always|all the time|all of the time|every time",
    "never < rarely < yearly|annually|once a year < a few times a year < quarterly"
    " < less than once a month < monthly|once a month < a few times a month|several times a month"
    " < fortnightly|every two weeks < weekly|once a week < a few times a week|several times a week"
    " < daily|every day|once a day < several times a day < hourly",
    "not at all < several days < more than half the days < nearly every day",
    "not at all|none < very little < a little|a little bit|slightly|little < somewhat|some"
    " < moderately|a moderate amount < quite a bit|quite a lot < a lot|much|very < very much"
    " < a great deal|extremely|completely",
    "none|no|absent|normal < minimal < slight|mild|minor < moderate < moderately severe|major"
    " < severe|serious < very severe < extreme|critical",
    "definitely not|definitely no < no < probably not|probably no"
    " < maybe|possibly|might or might not|undecided < probably|probably yes|very probably"
    " < yes < definitely|definitely yes",
    "xxs < xs < s < m < l < xl < xxl|2xl < xxxl|3xl",
    "none < novice < beginner|basic < elementary < intermediate < proficient < advanced < expert",
)
_STEPS = [
    {name: step for step, names in enumerate(ladder.split(" < ")) for name in names.split("|")}
    for ladder in _LADDERS
]


def _scored(scores: dict[str, float]) -> dict[str, float]:
    return {name: score for names, score in scores.items() for name in names.split("|")}


# Other scales say how much of one quality there is, or of its opposite.
_DEGREES = _scored({
    "not at all": -8, "not": -5, "not very|not so|not too|not really|not that": -3,
    "slightly|a little|a bit|mildly": 1, "somewhat|rather|partly|partially|tend to|more": 2,
    "moderately|fairly": 3, "mostly": 4, "": 5, "quite": 6,
    "very|strongly|highly|much|extra|really": 7,
    "extremely|completely|totally|absolutely|entirely|fully|definitely|very strongly": 8,
})  # fmt: skip
_LEVELS = _scored({
    "none|lowest|worst": -10, "terrible|awful|horrible|unacceptable": -9, "below average": -2,
    "fair": -1, "neutral|neither|undecided|indifferent|average|medium|mid|middle|moderate|normal"
    "|mixed|same|the same|about the same|no change|about right|just right": 0,
    "ok|okay|acceptable|adequate|satisfactory": 0.5, "above average": 2, "great": 7.5,
    "excellent|critical|urgent": 9, "outstanding|exceptional|highest|best": 10,
})  # fmt: skip
_OPPOSITES = {
    **{"poor": "good", "bad": "good", "worse": "better", "low": "high", "lower": "higher"},
    **{"small": "large", "weak": "strong", "negative": "positive", "sad": "happy"},
    **{"difficult": "easy", "hard": "easy", "oppose": "support", "false": "true"},
    **{"slow": "fast", "cold": "hot", "liberal": "conservative", "light": "heavy"},
}
_NEGATING = ("un", "dis", "in", "im", "ir")
_DEGREE = "|".join(sorted(filter(None, _DEGREES), key=len, reverse=True))
_PHRASE = re.compile(rf"(?:(?:yes|no), )?(?:({_DEGREE}) )?(.+?)(?: ({_DEGREE}|at all))?")
_NUMBERED = re.compile(r"(-?[0-9]+)(?:$| ?[-=:.)–(] ?| )([^0-9]*?)\)?")


def scale_ranks(keys: Sequence[str]) -> dict[str, float] | None:
    """Rising scores for a column's category keys, but for OFF_SCALE; None if they are no scale."""
    answers = [key for key in keys if key not in OFF_SCALE]
    if not FEWEST_LEVELS <= len(answers) <= MOST_ANSWERS:
        return None
    numbered = [match for key in answers if (match := _NUMBERED.fullmatch(key))]
    texts = [match[2] for match in numbered] if len(numbered) == len(answers) else answers
    scores = _ladder_scores(texts) or _degree_scores(texts)
    if len(numbered) == len(answers) and (scores or 2 <= sum(map(bool, texts)) < len(texts)):
        scores = [int(match[1]) for match in numbered]  # as in: 1 - Poor, 2, 3, 4, 5 - Good
    heads, tails = zip(*(text.rpartition(" ")[::2] for text in texts), strict=True)
    if not scores and all(heads) and len(set(tails)) == 1:  # as in: low risk, high risk
        scores = _ladder_scores(heads) or _degree_scores(heads)
    if not scores or len(set(scores)) < FEWEST_LEVELS:
        return None
    return dict(zip(answers, scores, strict=True))


def _ladder_scores(texts: Sequence[str]) -> list[float] | None:
    steps = next((steps for steps in _STEPS if steps.keys() >= set(texts)), None)
    return None if steps is None else [steps[text] for text in texts]


def _degree_scores(texts: Sequence[str]) -> list[float] | None:
    phrases: list[tuple[float, str]] = []
    for text in texts:
        match = _PHRASE.fullmatch(re.sub("[-_]", " ", text))
        if match is None:
            return None
        if match[0] in _LEVELS or match[2].startswith(("neither ", "neutral")):
            phrases.append((_LEVELS.get(match[0], 0), ""))
        elif match[0] == "not at all":
            phrases.append((_DEGREES[match[0]], ""))
        else:
            degree = "not at all" if match[3] == "at all" else match[1] or match[3] or ""
            phrases.append((_DEGREES[degree], match[2]))
    qualities = {quality for _, quality in phrases} - {""}
    lacks = {
        quality
        for quality in qualities
        for other in qualities
        if _OPPOSITES.get(quality) == other or quality in (prefix + other for prefix in _NEGATING)
    } or (qualities & _OPPOSITES.keys() if any(not quality for _, quality in phrases) else set())
    if len(qualities - lacks) > 1:
        return None
    return [-degree if quality in lacks else degree for degree, quality in phrases]
