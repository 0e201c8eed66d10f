"""What the tests of the summary, `watch` and the report share."""

import json

from rich.console import Console
from typer.testing import CliRunner

from seqflock.cli.main import app
from seqflock.cli.tally import Tally

NASTY = ["=1+1", "<script>alert(1)</script>", "\x1b]0;title\x07", "[bold]x[/red]"]


def command(*arguments):
    """In this process, which saves loading numba for each."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def written(path, records):
    path.write_text("\n".join(one if isinstance(one, str) else json.dumps(one) for one in records))
    return path


def nasty_file(folder):
    named = [{"group": NASTY[1], "sequence": one, "label": one, "values": [1, at, 2]} for at, one in enumerate(NASTY)]
    return written(folder / "nasty.jsonl", [*named, NASTY[2]])


def assignment(sequence="a", cluster=0, novelty=0.5, **fields):
    common = {"type": "assignment", "v": 1, "group": "g", "occurrence": 0, "offset": 0, "length": 24}
    return common | {"sequence": sequence, "cluster": cluster, "novelty": novelty, "provisional": False} | fields


def day(sequence, number, cluster=0, novelty=0.5, **fields):
    """A window of March 2026."""
    times = {"start": f"2026-03-{number:02}T00:00:00+01:00", "end": f"2026-03-{number + 1:02}T00:00:00+01:00"}
    return assignment(sequence, cluster, novelty, **{"offset": 24 * (number - 1), "coverage": 1.0} | times | fields)


def clustering(clusters, **fields):
    common = {"type": "clustering", "v": 1, "group": "g", "step": 1, "provisional": False, "final": False}
    return common | {"clusters": clusters, "representatives": list(clusters)[:2], "ended": []} | fields


def change(sequence, before, after, **fields):
    common = {"type": "change", "v": 1, "group": "g", "method": "seqclu", "time": "2026-03-05T08:30:00+01:00"}
    return common | {"sequence": sequence, "from": before, "to": after} | fields


def notice(code, **fields):
    return {"type": "notice", "v": 1, "group": "g", "code": code, "message": f"about {code}"} | fields


def tallied(records):
    tally = Tally()
    for record in records:
        tally.add(record)
    return tally


def rendered(renderable, width=200):
    console = Console(width=width)
    with console.capture() as capture:
        console.print(renderable)
    return capture.get()
