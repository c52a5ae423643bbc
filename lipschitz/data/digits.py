"""The handwritten digits that come with scikit-learn."""

import dataclasses
import string
from typing import Annotated

from sklearn import datasets

from lipschitz.data.base import Dataset, DataSource
from lipschitz.data.space import Space
from lipschitz.effects import Neutral


@dataclasses.dataclass(frozen=True, kw_only=True)
class Digits(DataSource):
    """1,797 grey 8x8 digits with pixels from 0 to 16 (Alpaydin and Kaynak 1998).

    Attributes:
        label: Whether the networks are told which digit each image is.
    """

    label: Annotated[bool, Neutral(False)] = False

    def load(self) -> Dataset:
        space = Space(kind="image", shape=(8, 8), offset=(8.0,), scale=(8.0,))
        digits = datasets.load_digits()
        dataset = Dataset(
            name="handwritten digits", examples=digits.images, space=space, is_public=True
        )
        return dataset.with_labels(digits.target, string.digits) if self.label else dataset
