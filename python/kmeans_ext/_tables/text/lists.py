"""Text that holds several things: tags, the numbers of a vector, or the words of a sentence."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from unicodedata import east_asian_width

# A comma comes last, since tags that another mark separates may have one inside.
SEPARATORS = ";|,"
# A separator in fewer of the rows than this is a slip.
LISTED_SHARE = 0.05
# Tags come in any company. In "Portland, OR" or "No, never", each part has a place of its own.
MOVING_SHARE = 0.25
# Names and titles are shorter than this.
SENTENCE_WORDS = 4

_BRACKETED = re.compile(r"\[(.*)\]|\{(.*)\}|\((.*)\)", re.DOTALL)


def split_tags(text: str, separators: str) -> list[str]:
    """Read a;b, or a list as Python, JSON or SQL print it."""
    if match := _BRACKETED.fullmatch(text):
        inner = match[match.lastindex or 0]
        quoted = re.findall(r"'([^']*)'|\"([^\"]*)\"", inner) if inner[:1] in "'\"" else []
        if quoted:
            return [single or double for single, double in quoted]
        text, separators = inner, separators + ","
    return [tag for part in re.split(f"[{separators}]", text) if (tag := part.strip())]


def tag_separator(weight_of: Mapping[str, float]) -> str | None:
    """What separates tags in a column with these texts, or None if it holds no tags."""
    total = sum(weight_of.values())
    for separator in SEPARATORS:
        listed = [
            weight for text, weight in weight_of.items() if separator in text or text[0] == "["
        ]
        if len(listed) < 2 or sum(listed) < LISTED_SHARE * total:
            continue
        places, uses = defaultdict(set), Counter[str]()
        for text in weight_of:
            tags = split_tags(text, separator)
            for at, tag in enumerate(tags):
                places[tag].add((at == 0, at == len(tags) - 1))
                uses[tag] += 1
        moving = sum(uses[tag] for tag in uses if len(places[tag]) > 1)
        recombined = separator != "," and len(uses) < len(weight_of)
        if recombined or moving > MOVING_SHARE * uses.total():
            return separator
    return None


def parse_vector(text: str) -> list[float] | None:
    """Read numbers in brackets, as Python, NumPy or JSON print them."""
    match = _BRACKETED.fullmatch(text)
    try:
        return match and list(map(float, match[match.lastindex or 0].replace(",", " ").split()))
    except ValueError:
        return None


def is_sentence(text: str) -> bool:
    """Chinese and Japanese have no spaces, and about two letters to a word."""
    n_wide = 0 if text.isascii() else sum(east_asian_width(letter) == "W" for letter in text)
    n_words = sum(any(map(str.isalpha, word)) for word in text.split()[: 4 * SENTENCE_WORDS])
    return max(n_words, n_wide / 2) >= SENTENCE_WORDS
