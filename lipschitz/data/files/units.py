"""Learns how a file spells a column's numbers, and refuses one whose units do not agree."""

import re

from lipschitz.data.files import numbers, special_values
from lipschitz.data.files.survey import Survey
from lipschitz.data.spelling import Spelling

_MOST_LOOKED_AT = 300


def clash(survey: Survey) -> tuple[str, str] | None:
    """Returns two cells that may be in different units, such as 63% and 0.38, or $5 and £5."""
    by_unit: dict[str, list[str]] = {}
    for form, examples in survey.forms.items():
        by_unit.setdefault(numbers.unit_of(form), []).extend(examples)
    bare = by_unit.pop("", [])
    firsts = [examples[0] for examples in by_unit.values()]
    if len(firsts) > 1:
        return firsts[0], firsts[1]
    fractions = [word for word in bare if _may_be_a_fraction(numbers.either_way(word))]
    if "%" in by_unit and fractions:
        return firsts[0], fractions[0]
    return None


def _may_be_a_fraction(value: float) -> bool:
    return 0 < abs(value) < 1 or value == 1


def spelling_of(survey: Survey, mark: str) -> Spelling:
    """Goes by the column's first different numbers, under the table's decimal mark."""
    words = [word for word in survey.words if word not in survey.texts][:_MOST_LOOKED_AT]
    amounts = [word for word in words if numbers.parse(word, mark) not in special_values.CODES]
    digits = [numbers.split(word)[1] for word in amounts or words]
    lengths = {len(text.partition(mark)[2]) for text in digits}
    is_fixed = len(lengths) == 1 and not any(re.search("[eE]", text) for text in digits)
    decimals = lengths.pop() if is_fixed else None
    if decimals == 0 and survey.has_marks and survey.is_too_varied:  # later numbers may have some
        decimals = None
    positive = _commonest_form(survey, 1) or re.sub(r"[-()]", "", _commonest_form(survey, -1))
    positive = positive.replace("+", "")
    # Without decimals or a dollar sign, 1,234 could not be read back for certain.
    is_clear = decimals != 0 or is_english_money(positive)
    return Spelling(
        positive=positive,
        negative=_commonest_form(survey, -1, numbers.unit_of(positive)) or f"-{positive}",
        decimals=decimals,
        groups_thousands=mark == "." and is_clear and any("," in text for text in digits),
    )


def is_english_money(form: str) -> bool:
    """Whether a form has a dollar or a pound sign in front, which goes with a decimal point."""
    return bool(re.search(r"[$\u00a3].*\{", form))


def _commonest_form(survey: Survey, sign: int, unit: str | None = None) -> str:
    forms = [
        form
        for form in survey.forms
        if numbers.sign_of(form) == sign and unit in (None, numbers.unit_of(form))
    ]
    return max(forms, key=lambda form: len(survey.forms[form]), default="")
