"""The docs' examples run, and their tables and schemas match the code."""

import doctest
import json
import re

import jsonschema
import msgspec
import pytest

from seqflock import settings
from seqflock.formats.segments import decode
from seqflock.jobs.options import JobOptions
from seqflock.producers.devices import device_events
from seqflock.stream.rejections import Rejection
from tests.events import from_file
from tests.flink import Job
from tests.pages import PAGES, blocks, run_script
from tests.support import ROOT, segments

DOCS = ROOT / "docs"
INPUT, OUTPUT = (
    jsonschema.Draft202012Validator(json.loads((DOCS / f"{name}.schema.json").read_text()))
    for name in ("input", "output")
)


def pages_with(language):
    return pytest.mark.parametrize("page", [one for one in PAGES if blocks(one, language)], ids=lambda one: one.name)


@pages_with("python")
def test_python_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    test = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "python")), {}, page.name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(test)
    assert attempted > failed == 0


@pages_with("sh")
def test_shell_examples_without_kafka(page, tmp_path):
    run_script("".join(block for block in blocks(page, "sh") if "kafka://" not in block), tmp_path)


def test_links_lead_somewhere():
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#:]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            assert not anchor or re.search(f"(?im)^#+ {anchor.replace('-', '[ -]')}$", target.read_text()), anchor


@pytest.mark.parametrize(
    "section",
    [
        settings.StreamSettings,
        settings.SeqCluSettings,
        settings.ProcessSettings,
        settings.ReadOptions,
        settings.Framing,
        JobOptions,
    ],
)
def test_each_setting_is_listed_with_its_default(section):
    text = "".join(page.read_text() for page in PAGES)
    for field in msgspec.structs.fields(section):
        name = {"n_clusters": "k", "start": "from"}.get(field.name, field.name)
        (listed,) = re.findall(rf"(?m)^\| [^|]*`{name}`[^|]* \| `?([^|`]*)`? ?\| .*\.", text)[-1:]
        absent = field.default in (None, msgspec.NODEFAULT)
        assert listed == ("" if absent else str(field.default).lower().removesuffix(".0")), name


def test_each_code_is_listed():
    source = "".join(path.read_text() for path in (ROOT / "seqflock").rglob("*.py"))
    calls, code = r"Rejection\(|notice\((?:[\w.]*group,)?|return \{", r"[a-z]+(?:-[a-z]+)+|late|gap|conflict|channels"
    codes = re.findall(rf'(?:{calls})\s*"({code})"(?:,|: f?")', source)
    listed = re.findall(r"(?m)^\| `([a-z-]+)` \|", (DOCS / "records.md").read_text().split("### rej")[1])
    assert {*codes, "bad-avro", "bad-protobuf"} == set(listed)


def test_examples_and_real_results_fit_the_schemas(tmp_path):
    for example in map(json.loads, blocks(DOCS / "records.md", "json")):
        (OUTPUT if "type" in example else INPUT).validate(example)
    job, again = Job(window=10), {"sequence": "shapes-0", "values": [1, None], "label": 1.5}
    for record in [*segments("shapes", 2, 50, 20, "g", size=8), b"{", again]:
        job.send(record)
        job.read()
        job.wait(3)
    fields = {"id_column": "device_id", "n_clusters": 3, "window": "100s"}
    for result in (results := job.finish() + from_file(tmp_path, device_events(), **fields)):
        OUTPUT.validate(result)
    assert len({result["type"] for result in results}) == len(OUTPUT.schema["oneOf"])


@pytest.mark.parametrize("field", INPUT.schema["properties"])
def test_the_input_schema_admits_what_the_decoder_does(field):
    for value in [
        None,
        True,
        -1,
        7,
        1.5,
        "",
        "a",
        "a" * 257,
        {},
        [],
        [1, None],
        [[1, None], None],
        [1e101],
        ["1"],
        [[]],
    ]:
        record = {"sequence": "s", "values": [1]} | {field: value}
        try:
            decode(json.dumps(record).encode())
        except Rejection:
            assert not INPUT.is_valid(record), record
        else:
            assert INPUT.is_valid(record), record
