"""A hook for MkDocs. The site has the repository's layout, so that one link works in both."""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

_ROOT = Path(__file__).resolve().parents[1]
_PATTERNS = (
    "*.md",
    "CITATION.cff",
    "docs/**/*.md",
    "reports/*/*",
    "examples/*.*",
    "experiments/*.gin",
    "benchmarks/results/*.csv",
)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Keeps the theme's files, and adds the manual with all that it links to."""
    of_theme = [file for file in files if file.src_dir != config.docs_dir]
    paths = sorted(path for pattern in _PATTERNS for path in _ROOT.glob(pattern))
    names = (path.relative_to(_ROOT).as_posix() for path in paths)
    ours = [File(name, str(_ROOT), config.site_dir, config.use_directory_urls) for name in names]
    return Files([*of_theme, *ours])


def on_page_markdown(markdown: str, **_: object) -> str:
    """Drops the note after a code block's language, which only the tests understand."""
    return re.sub(r"(?m)^(```\w+) \S+$", r"\1", markdown)
