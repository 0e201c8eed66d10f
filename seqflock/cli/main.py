"""The `seqflock` command."""

import logging
import signal
import sys

import typer

from seqflock.cli.commands import clustering, demo, jobs, models, sending, viewing
from seqflock.cli.messages import for_command
from seqflock.errors import UserError

app = typer.Typer(
    help="Cluster streams of sequences: by shape (SeqClu-PV), or by the process behind them (Algorithm 2).",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for module in (demo, clustering, jobs, models, sending, viewing):
    for name, command in module.COMMANDS.items():
        app.command(name)(command)


def main() -> None:
    logger = logging.getLogger("seqflock")
    logger.addHandler(logging.StreamHandler())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # Each unwinds, so nothing is left running.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    try:
        app(prog_name="seqflock")
    except (UserError, OSError) as error:
        from seqflock.cli.text import printable

        message = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        sys.exit(f"seqflock: {printable(for_command(str(message)))}")
