"""The commands."""

import re
from pathlib import Path
from time import monotonic
from typing import Annotated, Any, Literal

import typer

from lipschitz import shipped_files
from lipschitz.cli.arguments import parse_duration, parse_label
from lipschitz.errors import InputError, Stopped

app = typer.Typer(
    help="Compare ways of keeping a Wasserstein GAN's critic Lipschitz.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)

ExperimentName = Annotated[
    str, typer.Argument(metavar="EXPERIMENT", help="A gin file, or a shipped experiment's name.")
]
Bindings = Annotated[
    list[str] | None,
    typer.Option("--binding", "-b", metavar="BINDING", help="A gin line that overrides the file."),
]
Out = Annotated[
    str | None, typer.Option(metavar="DIR", help="The study's folder. Default: out/NAME.")
]
Jobs = Annotated[
    int | None,
    typer.Option(metavar="N", help="Worker processes. Default: what cores and memory allow."),
]
ModelDir = Annotated[
    Path,
    typer.Argument(
        metavar="DIR", help="A study's folder, for its best model; or a folder under its runs/."
    ),
]
Arm = Annotated[
    str | None, typer.Option(metavar="NAME", help="Take the best of this arm, or this baseline.")
]


def _print_version(asked: bool) -> None:
    if asked:
        import importlib.metadata

        print(f"lipschitz {importlib.metadata.version('lipschitz')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


@app.command()
def compare(
    data: Annotated[
        str,
        typer.Argument(
            metavar="DATA",
            help="A table, an array, a folder of images, or a shipped data set such as digits. "
            "Or an earlier comparison's folder, to give it more time.",
        ),
    ],
    files: Annotated[
        list[Path] | None,
        typer.Option("--with", metavar="FILE.py", help="Add each constraint that a file defines."),
    ] = None,
    arms: Annotated[
        str | None,
        typer.Option(metavar="A,B", help="Shipped constraints. Default: clipping,gp,one_sided_gp."),
    ] = None,
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The classes: a column's name or number, or true."),
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="DURATION", help="Such as 5m or 1h30m. Default: 10m.")
    ] = None,
    out: Out = None,
    bindings: Bindings = None,
    jobs: Jobs = None,
) -> None:
    """Tune and compare constraints on your data within a budget of time, and write the report."""
    began = monotonic()
    seconds = None if time is None else parse_duration(time, "--time")
    names = [] if arms is None else [name.strip() for name in arms.split(",")]
    _import_for_workers()
    from lipschitz.commands.compare import command

    request = command.Request(
        data=data,
        constraints=[*names, *(files or [])],
        label=parse_label(label),
        seconds=seconds,
        out=out,
        bindings=bindings or [],
        jobs=jobs,
        began=began,
    )
    try:
        results = command.compare(request)
    except Stopped as stop:
        raise typer.Exit(128 + stop.signal) from None
    if (results.results["status"] == "failed").any():
        raise typer.Exit(1)


@app.command()
def run(
    experiment: ExperimentName,
    bindings: Bindings = None,
    out: Out = None,
    jobs: Jobs = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on a Dask cluster's workers.")
    ] = None,
    time_limit: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Save and stop after, say, 90s, 20m or 1h30m."),
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option(
            "--dry-run", help="Print the plan, what is done and stale, its time and size."
        ),
    ] = False,
) -> None:
    """Run a study and write its report. Finished work in the folder is reused."""
    seconds = None if time_limit is None else parse_duration(time_limit, "--time-limit")
    path, lines = shipped_files.find_experiment(experiment), bindings or []
    if dry_run:
        from lipschitz.commands.preview import preview

        return preview(path, lines, out)
    _import_for_workers()
    from lipschitz.commands.run import run

    try:
        results = run(path, lines, out, jobs=jobs, scheduler=scheduler, time_limit=seconds)
    except Stopped as stop:
        raise typer.Exit(128 + stop.signal) from None
    if results and (results.results["status"] == "failed").any():
        raise typer.Exit(1)


@app.command()
def report(
    studies: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Studies' folders.")],
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Default: the study's folder; for several, out/combined."),
    ] = None,
) -> None:
    """Write a study's PDF, figures and tables again, or one report on several studies."""
    from lipschitz import api

    api.report(*studies, out=out)


@app.command()
def status(study: Annotated[Path, typer.Argument(metavar="DIR", help="A study's folder.")]) -> None:
    """Show how far a live or finished study is, and any signs of trouble."""
    from lipschitz.reporting.status import status
    from lipschitz.store.results import load

    print(*status(load(study)), sep="\n")


@app.command()
def scrub(study: Annotated[Path, typer.Argument(metavar="DIR", help="A study's folder.")]) -> None:
    """Remove the real examples that a study's folder holds, and write its report again."""
    from lipschitz import api
    from lipschitz.store import privacy

    print(*privacy.scrub(study), sep="\n")
    api.report(study)


@app.command()
def audit(
    experiment: ExperimentName,
    bindings: Bindings = None,
    replicas: Annotated[
        str, typer.Option(metavar="N,N,...", help="The numbers of CPU replicas to try.")
    ] = "1,2,4,8",
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write audit.csv and a PDF here.")
    ] = None,
    bundle: Annotated[
        Path | None,
        typer.Option(metavar="FILE.zip", help="Instead, write an audit that needs only JAX."),
    ] = None,
) -> None:
    """Check that losses, gradients and updates on several replicas match one device."""
    if not re.fullmatch(r" *[1-9]\d*( *, *[1-9]\d*)* *", replicas):
        raise InputError(f"--replicas cannot be {replicas!r}. Write counts such as 1,2,4,8.")
    counts = sorted({int(number) for number in replicas.split(",")})
    path = shipped_files.find_experiment(experiment)
    _import_for_workers()
    from lipschitz.commands.audit import audit
    from lipschitz.commands.bundle import write_bundle

    if bundle and out:
        raise InputError("A bundle is audited where it is run, so it has no --out. Give one.")
    if bundle:
        write_bundle(path, bindings or [], bundle)
    elif not audit(path, bindings or [], counts, out):
        raise typer.Exit(1)


@app.command()
def check(experiment: ExperimentName, bindings: Bindings = None) -> None:
    """Test that every arm's constraint is sound, on one replica and on several."""
    path = shipped_files.find_experiment(experiment)
    _import_for_workers()
    from lipschitz.commands.check import check

    if not check(path, bindings or []):
        raise typer.Exit(1)


@app.command()
def tpu_check(
    experiment: ExperimentName,
    bindings: Bindings = None,
    topology: Annotated[
        str, typer.Option(metavar="GENERATION:CHIPS", help="Such as v4:2x2x1 or v6e:2x4.")
    ] = "v5e:2x2",
) -> None:
    """Check, with no TPU and no network, that an experiment compiles for a TPU."""
    path = shipped_files.find_experiment(experiment)
    from lipschitz.commands import tpu_check

    if not tpu_check.check(path, bindings or [], topology):
        raise typer.Exit(1)


@app.command()
def sample(
    folder: ModelDir,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .npy, .csv or .png file.")],
    count: Annotated[int, typer.Option("-n", min=1, metavar="N", help="How many examples.")] = 64,
    arm: Arm = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seeds the latents.")] = 0,
    label: Annotated[
        str | None, typer.Option(metavar="VALUE", help="For a conditional study: one class.")
    ] = None,
) -> None:
    """Generate examples in the data's own units, from a study's best model or from a run."""
    from lipschitz.commands.choice import choose
    from lipschitz.store import outputs

    choice = choose(folder, arm)
    outputs.require_for_sample(choice.run, out)
    from lipschitz.commands.sample import write_sample

    write_sample(choice, count, seed, out, label)
    print(f"Wrote {count:,} to {out}")


@app.command()
def export(
    folder: ModelDir,
    out: Annotated[Path, typer.Option(metavar="FILE.keras", help="The file to write.")],
    network: Annotated[
        Literal["generator", "critic"],
        typer.Option(help="generator, which is the default, or critic."),
    ] = "generator",
    arm: Arm = None,
) -> None:
    """Save a study's best network, or a run's, with the data's scaling, for plain Keras."""
    from lipschitz.commands.choice import choose
    from lipschitz.store import outputs

    choice = choose(folder, arm, network_only=True)
    outputs.require_for_export(choice.run, out)
    from lipschitz.commands.export import export

    export(choice.run, out, network)
    print(f"Wrote the {network} to {out}")


@app.command()
def data(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A table, an array or a folder.")],
    bindings: Bindings = None,
) -> None:
    """Show what is understood of your data. Try FileData's bindings with -b."""
    from lipschitz.data.description import describe
    from lipschitz.data.files.source import FileData

    options: dict[str, Any] = {}
    if bindings:
        from lipschitz.config.bindings import arguments_of

        options = arguments_of("FileData", bindings)
    options["path"] = path
    print(describe(FileData(**options).load()))


@app.command("list")
def list_shipped() -> None:
    """List the shipped experiments, and the blocks that a gin file can include."""
    groups = {"Experiments": shipped_files.experiments(), "Blocks": shipped_files.blocks()}
    for heading, paths in groups.items():
        print(f"{heading}:")
        width = max(map(len, paths))
        for name, path in paths.items():
            print(f"  {name:{width}}  {shipped_files.summary(path)}")


def _import_for_workers() -> None:
    """Imports TensorFlow once, for this process and for its workers."""
    from lipschitz.workers import forking

    forking.import_once()
