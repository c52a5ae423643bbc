"""What ran where, and the gin file that replays it."""

from collections.abc import Iterator

from lipschitz.analysis.comparison import Comparison
from lipschitz.reporting.document import Block, Heading, Listing, Paragraph
from lipschitz.text import count, listing

_USES = {"train": "training"}


def chapter(study: Comparison) -> Iterator[Block]:
    """Yields the chapter."""
    yield Heading("Settings")
    records = [run.record for run in study.results.runs.values() if run.record.data]
    sentences = []
    for name, sizes in {data.name: data.splits for data in study.data}.items():
        if splits := listing(f"{size:,} for {_USES.get(use, use)}" for use, size in sizes.items()):
            sentences.append(f"Examples of {name}: {splits}.")
    sentences += dict.fromkeys(note for data in study.data for note in data.skipped)
    if any(data.space.scale != (1,) for data in study.data):
        sentences.append(
            "Distances are in the networks' units: images span \N{MINUS SIGN}1 to 1, and a "
            "table's numbers have deviation 1 on the training split, as they are or as the normal "
            "scores of their ranks. Categories are one-hot."
        )
    if records:
        places = {f"{r.devices} ({count(r.replicas, 'replica')}, {r.hardware})" for r in records}
        versions = {", ".join(f"{k} {v}" for k, v in r.versions.items()) for r in records}
        sentences.append(f"The runs trained on {listing(sorted(places))}.")
        sentences.append(f"Versions: {'; and '.join(sorted(versions))}.")
    if dropped := study.results.dropped:
        sentences.append(
            f"The folder also holds {count(dropped, 'run')} from earlier plans, left out here."
        )
    yield Paragraph(" ".join(sentences))
    yield Paragraph(
        "A study's replay/experiment.gin, given here, replays it with the defaults spelt out. Each "
        "run's own folder has a config.gin that replays that run alone."
    )
    yield Listing(study.manifest.settings.rstrip())
