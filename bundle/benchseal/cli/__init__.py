"""The command line. Each command is an entry point, and is imported only when it is called."""

import errno
import gc
import io
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from benchseal.errors import BadEvidence, BenchsealError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

DONE, WRONG, NOT_DONE, UNTRUSTED, INTERRUPTED = 0, 1, 2, 3, 130

# Kept here so that `--help` imports no command.
_SECTIONS = {
    "Start here": {
        "all": "Run the pipelines, then seal, verify and render the results.",
        "verify": "Check a bundle's signature and hashes, and recompute its numbers.",
        "review": "Check every link of a bundle on a sample, and give one verdict.",
        "reproduce": "Do a bundle's work again here, and compare results and speed.",
        "doctor": "Check what a run needs, and say how to get what is missing.",
    },
    "Run and seal": {
        "run": "Run the named benchmarks into a run folder.",
        "sweep": "Run several configurations from one file, and rank them.",
        "import": "Make a run of another harness's results, and check their numbers.",
        "keygen": "Make a signing key.",
        "seal": "Seal a run folder into a signed bundle.",
    },
    "Read and publish": {
        "show": "List a run's tasks, or show one task's conversation and logs.",
        "compare": "Show what changed between two runs.",
        "rank": "Rank many runs in one table for each suite.",
        "history": "Show each suite's score over several runs.",
        "site": "Render bundles as a static site.",
        "export": "Write results as CSV, leaderboard YAML or Parquet.",
        "timestamp": "Get an authority's word that a bundle existed by now.",
        "retract": "Withdraw a run that you sealed, with a reason.",
    },
    "Check one thing": {
        "replay": "Rerun a bundle's tests and evaluations on this machine.",
        "authorship": "Check that given weights wrote a bundle's replies.",
        "gate": "Check that a course claims no more than its evidence allows.",
    },
    "Set up": {
        "init": "Write a commented benchseal.toml.",
        "plan": "Show what would run, without running it.",
        "prepare": "Download and install all that a run needs.",
        "cache": "List or clean downloads and toolchains.",
        "schema": "Write the JSON Schemas of the records.",
    },
}
_EXAMPLE_ARGUMENTS = {
    "all": "--profile quick --out out/first",
    "verify": "bundle.zip --key signer.pub",
    "review": "bundle.zip --key signer.pub --weights model.gguf -o review",
    "reproduce": "bundle.zip --key signer.pub --out again",
    "doctor": "--profile quick",
    "run": "mnist --set mnist.lessons=mlp --out out/mlp",
    "sweep": "--config sweep.toml --out out/sweep",
    "import": "lm-eval-output --out run",
    "keygen": "keys/signer",
    "seal": "run --key keys/signer -o bundle.zip",
    "show": "bundle.zip python/grep",
    "compare": "before.zip after.zip --fail-on-regression",
    "rank": "results --key results/keys --markdown",
    "history": "runs/monday runs/tuesday",
    "site": "bundle.zip --key signer.pub -o public",
    "export": "bundle.zip --runner polyglot -o tasks.csv",
    "timestamp": "bundle.zip --authority https://tsa.example.org -o bundle.tsr",
    "retract": 'bundle.zip --key keys/signer --reason "Wrong prompt" -o retraction.json',
    "replay": "bundle.zip --key signer.pub --sample 20",
    "authorship": "bundle.zip --key signer.pub --weights model.gguf",
    "gate": "--set course.dir=. --write",
    "init": "benchseal.toml",
    "plan": "mnist --commands",
    "prepare": "selfcheck --set selfcheck.languages=python",
    "cache": "clean conda-packages",
    "schema": "-o schemas",
}


def load_command(name: str) -> click.Command | None:
    # Finding an entry point takes as long as verifying two thousand files.
    if name == "verify":
        from benchseal.cli import verify

        return verify.command

    from importlib.metadata import entry_points

    for entry in entry_points(group="benchseal.commands", name=name):
        command: click.Command = entry.load()
        return command
    return None


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for commands in _SECTIONS.values() for name in commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        command = load_command(cmd_name)
        if command and cmd_name in _EXAMPLE_ARGUMENTS:
            # After \b, click leaves the line unwrapped, so that it can be pasted.
            command.epilog = f"\b\nExample:\n  benchseal {cmd_name} {_EXAMPLE_ARGUMENTS[cmd_name]}"
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(list(commands.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="benchseal")
def benchseal() -> None:
    """Run benchmarks, seal the raw results into a signed bundle, and check other people's bundles."""


def exit_code(error: BenchsealError) -> int:
    return WRONG if isinstance(error, BadEvidence) else NOT_DONE


def invoke(arguments: Sequence[str]) -> int:
    """Run one command and return its exit code. A command that returns nothing has succeeded."""
    try:
        return benchseal.main(list(arguments), "benchseal", standalone_mode=False) or DONE
    except click.ClickException as error:
        error.show()
        return NOT_DONE
    except click.Abort:
        click.echo("Interrupted. Finished tasks are kept: continue a run with --resume.", err=True)
        return INTERRUPTED
    except Exception as error:
        import traceback

        from benchseal.console import say
        from benchseal.explaining import explain

        known = explain(error, arguments)
        say(f"Error: {known}" if known else traceback.format_exc())
        # Python's own exit code for a crash is 1, which here would be a verdict on the evidence.
        return exit_code(known) if known else NOT_DONE


class _Outlasting(io.FileIO):
    """A standard stream that discards what it is given once its terminal has closed, so that work goes on."""

    def write(self, data: "ReadableBuffer") -> int:
        try:
            return super().write(data)
        except OSError as error:
            # A closed pipe for the report means that nobody wants it. One for the progress does not.
            if error.errno != errno.EIO and (error.errno, self.fileno()) != (errno.EPIPE, 2):
                raise
            return memoryview(data).nbytes


def _set_streams() -> None:
    """Let any name be printed. Files and pipes get UTF-8; a terminal gets escapes for what it lacks."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is not None and stream is getattr(sys, f"__{name}__"):
            buffer = io.BufferedWriter(_Outlasting(stream.fileno(), "w", closefd=False))
            encoding = stream.encoding if stream.isatty() else "utf-8"
            setattr(sys, name, io.TextIOWrapper(buffer, encoding, "backslashreplace", line_buffering=True))


def main() -> None:
    _set_streams()
    # Importing and reading a manifest make many objects and no garbage, so collect less often.
    gc.set_threshold(50_000)
    code = invoke(sys.argv[1:])
    # Python would search them all once more as it exits. Torch's bindings report frozen objects as leaks.
    if "torch" not in sys.modules:
        gc.freeze()
    sys.exit(code)
