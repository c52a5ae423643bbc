"""Tells the columns that say who a row is about from those that say something about them.

The values must look like identifiers. Some, such as e-mail addresses, can be nothing else. Where
they could also be counts or towns, the column's name decides.
"""

import collections
import dataclasses
import itertools
import re
from collections.abc import Callable, Collection

from lipschitz.data.files import numbers, special_values
from lipschitz.data.files.given_names import GIVEN_NAMES

_SOME = 3  # different values
_SEVERAL = 10
_MANY = 20
_MOST_LOOKED_AT = 200

_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_STREET = (
    r"(street|st|road|rd|avenue|ave|lane|ln|drive|dr|way|boulevard|blvd|court|ct|place|pl|close|"
    r"square|terrace|crescent|highway|hwy)"
)
_UNMISTAKABLE = {
    "e-mail address": r"[\w.+'-]{1,64}@[\w-]+\.[a-z][\w.-]+",
    "UUID": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "hash": r"(?=\d*[a-f])[0-9a-f]{24,}",
    "IBAN": r"[a-z]{2}\d\d ?[a-z0-9]{4}( ?\d{4}){2}( ?[a-z0-9]{1,4}){0,5}",
    "IPv4 address": rf"({_OCTET}\.){{3}}{_OCTET}",
    "IPv6 or MAC address": r"([0-9a-f]{1,4}[:-]){5,7}[0-9a-f]{1,4}",
    "short IPv6 address": r"[0-9a-f]{4}(:[0-9a-f]{1,4}){0,6}::[0-9a-f:]+",
    "international phone number": r"\+\d{1,3}([ -]?\(?\d\)?){7,13}",
    "national phone number": r"\(?0[1-9]\d{0,3}\)?[ /-]{1,3}\d{3}([ -]?\d){3,7}",
    "American phone number": r"(1[ .-])?(\(\d{3}\) ?|\d{3}[.-])\d{3}[ .-]\d{4}|\d{3} \d{3} \d{4}",
    "identity number": r"\d{3}-\d\d-\d{4}|\d{3}\.\d{3}\.\d{3}-\d\d|[a-z]{2} ?(\d\d ?){3}[a-d]",
    "card number": r"(\d{4}[ -]){3}\d{4}",
}
_POSTAL = {
    "number and street": rf"\d{{1,5}}[a-z]?,? ([^\W\d][\w.'-]* ){{1,3}}{_STREET}",
    "street and number": r"\w{1,30}(stra(ss|\u00df)e|str\.|weg|gasse|platz|straat|gatan) \d{1,4}",
    "French street": r"\d{1,4},? (rue|avenue|boulevard|chemin) \w+",
}
_ANY_UNMISTAKABLE, _ANY_POSTAL = (
    re.compile(rf"(?<![\w.+-])({'|'.join(shapes.values())})(?!\w|[.,]\d)", re.IGNORECASE)
    for shapes in (_UNMISTAKABLE, _POSTAL)
)
_LONGEST_SEARCHED = 300  # characters of a cell
_NAME_WORD = r"[^\W\d_]+([-'\u2019][^\W\d_]+)*\.?"
_NAME = re.compile(rf"{_NAME_WORD}(,? {_NAME_WORD}){{0,4}}")
_TITLES = {"mr", "mrs", "ms", "miss", "dr", "prof", "herr", "frau", "mme"}
# A code such as C-10442, but no range such as 10000-19999.
_SERIAL = re.compile(r"(?!\d+-\d+$)[A-Za-z#]{0,10}[-_/ ]?\d[\dA-Z/-]*")
_GROUPED = re.compile(r"\d{1,3}([,.']\d{3}){2,}")  # as a spreadsheet may show any long number
# Seconds or smaller steps since 1970, or a day written as 20240131.
_TIME = re.compile(r"1\d{9}(\d{3}){0,3}|(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d){0,3}")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ID_ENDINGS = _words("id ids identifier uuid guid uid")
_NUMBER_ENDINGS = _words("number no nr num nummer code key ref reference")
_NAME_ENDINGS = _words("name names nom nombre nome naam")
_COUNTERS = _words("index idx row rownames unnamed no nr")
_PEOPLE = _words(
    "person people individual customer cust client patient subject participant respondent user "
    "member employee emp staff student pupil teacher doctor physician nurse author owner holder "
    "cardholder buyer seller sender recipient payee contact driver passenger guest player "
    "applicant donor manager agent salesperson tenant borrower mother father spouse household "
    "kunde kunden mitarbeiter cliente"
)
_LOGINS = _words("username login nickname nick handle screen")
_NAME_PARTS = _words(
    "first last middle given family maiden sur surname forename vor vorname nach nachname prenom "
    "pr\u00e9nom apellido"
)
_PERSONAL_NUMBERS = _words(
    "phone telephone tel telefon mobile cell fax account acct konto iban card ssn passport licence "
    "license identity insurance security tax nhs mrn bsn cpf dni nino pesel aadhaar imei policy "
    "serial plate address street adresse"
)
_THINGS = _words(
    "product item article sku category class type group status level job role department store "
    "shop town city county region state country zip zipcode post postal postcode plz fips area"
)
_QUANTITIES = _words(
    "n num count counts total sum amount of per price cost value revenue sales income salary "
    "budget profit balance assets debt gdp cap volume population pop people views visits clicks "
    "downloads followers streams reads cases votes shares size bytes length distance area time "
    "timestamp date duration frequency hz ns ms usd eur"
)
_ENDINGS = _ID_ENDINGS | _NUMBER_ENDINGS | _NAME_ENDINGS
_STEMS = _PEOPLE | _PERSONAL_NUMBERS | _NAME_PARTS | {"full", "nick", "screen"}


@dataclasses.dataclass(frozen=True)
class _Heading:
    """A column's name. "CustomerID" has the subject "customer" and the ending "id"."""

    words: tuple[str, ...]
    subject: str
    ending: str

    @classmethod
    def of(cls, name: str) -> "_Heading":
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).replace("#", " number ")
        words = re.findall(r"[^\W\d_]+", spaced.lower()) or [""]
        for ending in _ENDINGS:
            if words[-1].endswith(ending) and (stem := words[-1].removesuffix(ending)) in _STEMS:
                words[-1:] = [stem, ending]
                break
        if len(words) > 1 and words[0] in _ID_ENDINGS | _NAME_ENDINGS:  # as in "name of patient"
            return cls(tuple(words), words[-1], words[0])
        if words[-1] in _ENDINGS:
            return cls(tuple(words), words[-2] if len(words) > 1 else "", words[-1])
        return cls(tuple(words), words[-1], "")

    @property
    def is_a_quantity(self) -> bool:
        words = self.words[:-1] if self.ending else self.words
        return self.ending not in _ID_ENDINGS and not _QUANTITIES.isdisjoint(words)


def are_identifiers(name: str, counts: collections.Counter[str]) -> bool:
    """Whether a column holds identifiers.

    Args:
        name: The column's.
        counts: How often each of its first different values occurs, in the order of the file.
    """
    heading = _Heading.of(name)
    values = list(itertools.islice(counts, _MOST_LOOKED_AT))
    are_plain = numbers.plain_numbers(values, ".") is not None
    if not are_plain:
        values = [word for word in values if not special_values.is_customary(word)]
    if not values:
        return False
    if (not are_plain or values[0].startswith("+")) and _share(is_unmistakable, values) >= 0.5:
        return True
    if _share(_whole_digits, values) >= 0.9:
        digits = {_whole_digits(word): times for word, times in counts.items()}
        digits.pop("", None)
        return _are_serial_numbers(heading, digits)
    is_named_so = heading.subject in _PERSONAL_NUMBERS or heading.ending in _ID_ENDINGS
    if is_named_so and _share(_GROUPED.fullmatch, values) >= 0.9:
        return True
    if are_plain or _share(_is_an_amount, values) >= 0.5:
        return False
    if len(values) >= _SEVERAL and _share(_is_postal, values) >= 0.5:
        return True
    return _are_people(heading, values) or _are_serial_words(heading, values, counts)


def is_part_of_a_name(name: str) -> bool:
    """Whether a column's name says that it holds only given names, or only surnames."""
    return _Heading.of(name).subject in _NAME_PARTS


def is_named_as_a_thing(name: str) -> bool:
    """Whether a column's name says that it holds towns, products, jobs or the like."""
    return _Heading.of(name).subject in _THINGS


def is_unmistakable(word: str) -> bool:
    """Whether some text has an e-mail address in it, a phone number, an IBAN or the like."""
    return bool(_ANY_UNMISTAKABLE.search(word[:_LONGEST_SEARCHED]))


def may_be_a_full_name(word: str) -> bool:
    """Whether some text is a few words with capitals, as "Ada King" is, and "New York" too."""
    parts = word.split()
    return (
        len(parts) > 1
        and bool(_NAME.fullmatch(word))
        and parts[0].istitle()
        and parts[-1][0].isupper()
    )


def mentions_someone(word: str) -> bool:
    """Whether some text has an identifier in it: a common name, a long number, or an address."""
    pairs = itertools.pairwise(word.split())
    has_name = any(_is_given_name(first) and second.istitle() for first, second in pairs)
    has_long_number = bool(re.search(r"(?<![\d.,])\d{7}", word))
    return has_name or has_long_number or is_unmistakable(word) or _is_postal(word)


def _is_postal(word: str) -> bool:
    """Whether some text looks like a street address. So does "4 wheel drive"."""
    return bool(_ANY_POSTAL.search(word[:_LONGEST_SEARCHED]))


def _share(test: Callable[[str], object], values: Collection[str]) -> float:
    return sum(map(bool, map(test, values))) / len(values)


def _whole_digits(word: str) -> str:
    """Returns the digits of a whole number without a sign, such as 12 or 12.0; or else ""."""
    digits, _, fraction = word.partition(".")
    return digits if digits.isdecimal() and not fraction.strip("0") else ""


def _is_an_amount(word: str) -> bool:
    """Spaces may part a phone number's digits as well as thousands, so they decide nothing."""
    return numbers.is_number(word) and not re.fullmatch(r"\d[\d ]+", word)


def _is_given_name(word: str) -> bool:
    return word.lower().strip(".,") in GIVEN_NAMES or word.lower().strip(".") in _TITLES


def _are_serial_numbers(heading: _Heading, counts: dict[str, int]) -> bool:
    """Takes a column of whole numbers without signs."""
    different = len(counts)
    are_distinct = max(counts.values()) == 1
    lengths = sorted(map(len, counts))
    length = lengths[different // 2]
    if heading.ending in _ID_ENDINGS and are_distinct:
        return True
    if are_distinct and _counts_rows(heading, [float(word) for word in counts]):
        return True
    if heading.is_a_quantity or heading.subject in _THINGS:
        return False
    if heading.subject in _PERSONAL_NUMBERS and length >= 6:
        return True
    if _is_named_as_a_key(heading, different):
        return True
    # Amounts differ in length, are often round, and hardly ever recur if they are large.
    are_alike = lengths[different // 20] == lengths[-1]
    are_round = _share(lambda word: word.endswith("0"), counts) > 0.5
    are_times = all(map(_TIME.fullmatch, counts))
    if different < _SEVERAL or not are_alike or are_round or are_times:
        return False
    if heading.ending in _NUMBER_ENDINGS and different >= _MANY and length >= 6:
        return True
    recur = _share(lambda word: counts[word] > 1, counts) > 0.5
    are_padded = any(word.startswith("0") for word in counts)
    return length >= (7 if recur or are_padded else 9)


def _counts_rows(heading: _Heading, values: list[float]) -> bool:
    """Takes numbers that all differ. Those of a price index leave gaps, and rise and fall."""
    if heading.words[-1] not in _COUNTERS:
        return False
    if max(values) - min(values) + 1 == len(values):
        return len(heading.words) == 1 or min(values) <= 1
    # A table that was filtered or shuffled keeps the numbers that its rows had.
    return len(heading.words) == 1 and (values == sorted(values) or len(values) > _MOST_LOOKED_AT)


def _is_named_as_a_key(heading: _Heading, different: int) -> bool:
    """Whether a column is called customer_id or the like, and has values enough for that."""
    if heading.subject in _PEOPLE | _LOGINS or (
        heading.subject in _PERSONAL_NUMBERS and heading.ending
    ):
        return different >= (_SOME if heading.ending in _ID_ENDINGS else _SEVERAL)
    if heading.ending in _ID_ENDINGS and heading.subject not in _THINGS:
        return different >= (_MANY if heading.subject else _SEVERAL)
    return False


def _are_people(heading: _Heading, values: list[str]) -> bool:
    if heading.subject in _LOGINS or heading.words[-2:] in (("user", "name"), ("user", "names")):
        return len(values) >= _SEVERAL or (bool(heading.ending) and len(values) >= _SOME)
    if heading.subject in _THINGS:
        return False
    named = _share(lambda word: any(map(_is_given_name, word.split()[:3])), values)
    if _share(_NAME.fullmatch, values) < 0.7:
        return False
    if heading.ending in _NAME_ENDINGS and heading.subject in _PEOPLE | _NAME_PARTS | {"full"}:
        return True
    if heading.ending in _NAME_ENDINGS and not heading.subject:
        return len(values) >= _SEVERAL or named >= 0.3 or all(map(may_be_a_full_name, values))
    if heading.subject in _NAME_PARTS and not heading.ending:
        return len(values) >= _SEVERAL or named >= 0.3
    are_full = _share(may_be_a_full_name, values) >= 0.7
    return len(values) >= _SOME and named >= (0.3 if are_full else 0.6)


def _are_serial_words(
    heading: _Heading, values: list[str], counts: collections.Counter[str]
) -> bool:
    """Takes a column of text, which may hold values such as C-10442."""

    def has_digits(least: int) -> bool:
        return _share(lambda word: sum(map(str.isdigit, word)) >= least, values) >= 0.8

    if heading.subject in _PERSONAL_NUMBERS and has_digits(6):
        return True
    if heading.subject in ("address", "street", "adresse") and len(values) >= _SEVERAL:
        return True
    if _is_named_as_a_key(heading, len(values)):
        return True
    are_serial = _share(_SERIAL.fullmatch, values) >= 0.9
    if max(counts.values()) == 1 and (are_serial or heading.ending in _ID_ENDINGS):
        return True
    return are_serial and has_digits(6) and len(values) >= _MANY and heading.subject not in _THINGS
