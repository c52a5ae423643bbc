"""The experiment.gin in a study's folder: what was asked for, and the lines that size it."""

import re
from collections.abc import Mapping, Sequence

from lipschitz.commands.compare.sizes import MARK, SEEDS, STEPS, TRIALS, Sizes
from lipschitz.config import syntax
from lipschitz.errors import InputError
from lipschitz.store import files
from lipschitz.store.ownership import Companion
from lipschitz.store.study_folder import StudyFolder

_BUDGET = "Study.budget"
_DATA = re.compile(r"(?m)^FileData\.path = .*|^include 'data/.*")


class ExperimentFile:
    """The file as it is now, which may be missing, or have been edited.

    Attributes:
        request: Its text without the lines that `compare` has sized.
        budget: The seconds that it was sized for.
        sizes: What those lines say.
    """

    def __init__(self, folder: StudyFolder) -> None:
        self._folder = folder
        self.path = folder.experiment_file
        lines = syntax.text_of(self.path).splitlines() if self.path.exists() else []
        self.request = "\n".join(line for line in lines if MARK not in line).rstrip() + "\n"
        sized = "\n".join(line for line in lines if MARK in line)
        values = {key: float(x) for key, x in re.findall(r"(?m)^([\w.]+) *= *([\d.]+)", sized)}
        self.budget = values.get(_BUDGET)
        self.sizes = Sizes(*(int(values.get(key, 0)) for key in (STEPS, TRIALS, SEEDS)))

    def require_no_other_study(self, request: str) -> None:
        """Checks that the folder is new, or else a comparison on the same data as a request."""
        if self._folder.is_study() and _DATA.findall(request) != _DATA.findall(self.request):
            raise InputError(
                f"{self._folder.path} holds a study of other data, or one that `compare` did not "
                "make, so it is left as it is. Choose a folder with --out, or in Python with out=."
            )

    def require_replaceable(self) -> None:
        """Checks that another request would replace no edit of the user's."""
        if self.path.exists() and not Companion(self.path).is_ours():
            raise InputError(
                f"{self.path} has been edited, or `compare` did not write it, so it is left as it "
                f"is. To go on from it, run: lipschitz run {self.path}\n"
                "To start again, choose another folder, or move that file."
            )

    def require_replaceable_modules(self, modules: Mapping[str, str]) -> None:
        """Checks the same of the modules that lie beside the file."""
        for name in modules:
            Companion(self._folder.path / name).require_replaceable([])

    def write(self, request: str, budget: float, sized: Sequence[str]) -> None:
        """Writes the file. It needs the folder's lock."""
        lines = [f"{_BUDGET} = {budget:.0f}", *sized]
        width = max(map(len, lines))
        text = request + "\n" + "".join(f"{line:{width}}  {MARK}\n" for line in lines)
        if self.path.exists() and not Companion(self.path).is_ours():
            files.write_text(self.path, text)  # It keeps the user's edits, and so stays theirs.
        else:
            Companion(self.path).write_text(text)

    def write_modules(self, modules: Mapping[str, str]) -> None:
        """Writes the modules that lie beside the file. It needs the folder's lock."""
        for name, text in modules.items():
            Companion(self._folder.path / name).write_text(text)
