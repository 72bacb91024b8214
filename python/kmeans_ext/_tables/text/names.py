"""What a column's name says about it. As a rule, the last word tells what it holds."""

import re
from collections.abc import Hashable
from typing import Literal

from .spelling import fold

_CODES = "id|ids|uuid|guid|code|zip|zipcode|postcode|postalcode|pincode|postal|plz|cep|fips|sku"
_CODES += "|isbn|ean|upc|barcode|ssn|iban|imei"
# These can also be counts or amounts: rooms_num, account.
_NUMBERINGS = "no|nr|nbr|num|number|#|key|ref|cd|pin"
_THINGS = (
    "customer|cust|client|user|member|account|acct|acc|invoice|policy|case|record|row|respondent"
    "|participant|subject|patient|student|employee|emp|host|store|shop|branch|serial|card|vendor"
    "|reference|phone|telephone|tel|mobile|cell|fax|contact|supplier|session|device|movie|flight"
    "|listing|person|player|passenger|batch|tracking|registration|obs|observation|sample"
)
# Alone, these name an amount as often as a code.
_PRICED_THINGS = "order|transaction|ticket|claim|product|item|part|loan|contract|booking|house"
_CODE = re.compile(
    rf"(?:.* )?(?:{_CODES}|(?:{_THINGS}|{_PRICED_THINGS}) ?(?:id|code|{_NUMBERINGS}))(?: prefix)?"
    "|(?:id|cod|codigo) .*"
)
_PERHAPS_CODE = re.compile(rf"(?:.* )?(?:{_NUMBERINGS})|{_THINGS}")
_PHONE = re.compile(r"(?:.* )?(?:(?:tele|cell)?phone|tel|mobile|cell|fax|contact)")
_ROW_NUMBER = re.compile(r"|unnamed|index|idx|level|row|#|(?:s |sr |sl )?(?:no|nr)")
_AMOUNT = re.compile("of|per|in|by|count|total")
_STEPS = re.compile(
    "rank|ranking|ranked|position|pos|place|placing|standing|finish|seed|percentile|score|grade"
    "|age|year|yr|month|week|day|hours?|hr|h|minute|second|time|period|step"
)
_DURATIONS = re.compile("duration|elapsed|length|pace|lap|runtime|spent|wait|delay|stay")
_AXES: dict[str, Literal["latitude", "longitude"]] = {
    **dict.fromkeys(("lat", "latitude", "latitud", "lattitude"), "latitude"),
    **dict.fromkeys(("lon", "lng", "long", "longitude", "longitud", "longtitude"), "longitude"),
}
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_REMARK = re.compile(r"\(.*\)|\[.*\]")


def name_key(name: Hashable) -> Hashable:
    """Equal for one name in any letter case and spacing, and as a saved file has it."""
    return tuple(map(name_key, name)) if isinstance(name, tuple) else fold(str(name))


def _tokens(name: Hashable) -> list[str]:
    """Words and numbers. A name that is not text, such as an array's, says nothing."""
    parts = name if isinstance(name, tuple) else (name,)
    text = " ".join(part if isinstance(part, str) else "?" for part in parts)
    return re.findall(r"[^\W\d_]+|[0-9]+|[#?]", fold(_WORD_START.sub(" ", _REMARK.sub("", text))))


def _words(name: Hashable) -> list[str]:
    return [token for token in _tokens(name) if not token.isdigit()]


def _matches(pattern: re.Pattern[str], name: Hashable) -> bool:
    return bool(pattern.fullmatch(" ".join(_words(name)))) and not _has_word(_AMOUNT, name)


def _has_word(pattern: re.Pattern[str], name: Hashable) -> bool:
    return any(map(pattern.fullmatch, _words(name)))


def names_codes(name: Hashable) -> bool:
    return _matches(_CODE, name)


def may_name_codes(name: Hashable) -> bool:
    return _matches(_PERHAPS_CODE, name) or names_phones(name)


def names_phones(name: Hashable) -> bool:
    return _matches(_PHONE, name)


def names_row_numbers(name: Hashable) -> bool:
    return not str(name).strip().isdigit() and _matches(_ROW_NUMBER, name)


def names_steps(name: Hashable) -> bool:
    """Whether 1, 2, 3, ... are data under this name, as ranks and hours are."""
    return _has_word(_STEPS, name)


def names_durations(name: Hashable) -> bool:
    return _has_word(_DURATIONS, name)


def globe_axis(name: Hashable) -> tuple[str, tuple[str, ...]] | None:
    """Which of the two a name says, and the rest of the name, which its partner shares."""
    tokens = _tokens(name)
    for at, token in enumerate(tokens):
        # In one case throughout, STARTLATITUDE has no break between its words.
        ending = re.fullmatch(r"(.*?)(latitude|longitude|lat|long|lon|lng)", token)
        before, word = ending.groups() if ending else ("", token)
        if word in _AXES:
            return _AXES[word], (*tokens[:at], *filter(None, [before]), *tokens[at + 1 :])
    return None
