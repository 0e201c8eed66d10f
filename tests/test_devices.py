"""Generated devices send what the docs say they do."""

from collections import Counter, defaultdict
from datetime import datetime
from itertools import combinations

import numpy as np
import pytest

from seqflock.producers.devices import CYCLE, MAX_DELAY, START, device_events, midway_changes
from tests.support import parsed, seqflock


def by_device(events, field):
    values = defaultdict(list)
    for event in events:
        values[event["device_id"]].append(event[field])
    return values


def test_a_clean_stream_is_whole_and_in_order():
    events = list(device_events(4, 2, 3, "1.5m", out_of_order=0, lost=0))
    assert [event["device_id"] for event in events] == ["pump-1", "pump-2", "pump-3", "pump-4"] * 3
    assert [event["ts"][11:] for event in events] == ["00:00:00Z"] * 4 + ["00:01:30Z"] * 4 + ["00:03:00Z"] * 4


def test_the_given_shares_are_lost_and_late_and_the_rest_is_unchanged():
    clean = {tuple(event.values()) for event in device_events(readings=1000, out_of_order=0, lost=0)}
    events = list(device_events(readings=1000, out_of_order=0.1, lost=0.03))
    assert len({tuple(event.values()) for event in events} & clean) == len(events)
    assert len(events) / len(clean) == pytest.approx(0.97, abs=0.005)
    seconds = np.array([(datetime.fromisoformat(event["ts"]) - START).total_seconds() for event in events])
    delays = np.maximum.accumulate(seconds) - seconds
    assert (delays > 0).mean() == pytest.approx(0.1, abs=0.01)
    assert delays.max() == MAX_DELAY


def test_just_the_named_devices_change_and_do_so_midway():
    labels = by_device(device_events(readings=10, out_of_order=0, lost=0), "kind")
    assert {name: kinds[5] for name, kinds in labels.items() if kinds[4] != kinds[5]} == midway_changes(18, 3)
    assert sorted(Counter(kinds[0] for kinds in labels.values()).values()) == [6, 6, 6]
    assert all(len(set(kinds)) == 1 for kinds in by_device(device_events(readings=10, changes=False), "kind").values())


def test_kinds_differ_in_the_shape_of_a_cycle_whatever_its_phase():
    events = list(device_events(20, 10, CYCLE, out_of_order=0, lost=0, changes=False))
    cycles, labels = by_device(events, "vibration"), by_device(events, "kind")
    gaps = defaultdict(list)
    for one, other in combinations(cycles, 2):
        gap = min(np.abs(np.roll(cycles[one], shift) - cycles[other]).mean() for shift in range(CYCLE))
        gaps[labels[one] == labels[other]].append(gap)
    assert max(gaps[True]) < min(gaps[False])


def test_the_command_says_what_changes_and_how_to_read_the_events():
    options = "--devices 4 -k 2 --readings 6 --interval 250ms --lost 0 --out-of-order 0 --group north"
    done = seqflock("generate", "devices", "--to", "-", *options.split(), "--first-time", "2027-01-04T10:00+01:00")
    events = parsed(done.stdout)
    assert (len(events), events[4]["ts"], events[4]["site"]) == (24, "2027-01-04T09:00:00.250000Z", "north")
    assert "pump-1 changes to the kind pulse after 3 readings" in done.stderr
    assert "pump-4 turns strange" in done.stderr
    assert "--id-column device_id" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("devices --segment 5", "--segment does not apply"),
        ("shapes --lost 0", "--lost does not apply"),
        ("devices --interval soon", "not a duration"),
        ("devices --interval 500w", "between 1970 and 2261"),
        ("devices --devices 2", "3 kinds need"),
    ],
)
def test_a_bad_option_is_refused_before_the_target_is_touched(arguments, words, tmp_path):
    assert words in seqflock("generate", *arguments.split(), "--to", tmp_path / "out.jsonl", ok=False).stderr
    assert not (tmp_path / "out.jsonl").exists()
