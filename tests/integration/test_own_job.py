import json
import re

from tests.integration.harness import wait_until
from tests.integration.standalone import Home
from tests.support import ROOT


def test_the_example_of_a_users_own_job(tmp_path):
    with Home(tmp_path / "flink") as home:
        home.start("jobmanager")
        home.start("taskmanager")
        wait_until(lambda: home.get("overview").get("slots-total"))
        client = home.start("bash", "-c", f"flink run -m {home.address} -py '{ROOT}/examples/own_job.py'")
        assert client.wait(180) == 0, home.logs("bash")
        results = map(json.loads, re.findall(r'(?m)^\{"type".*', home.logs("taskmanager")))
    finals = [(int(one["sequence"][5:]) < 6, one["cluster"]) for one in results if not one["provisional"]]
    assert len(finals) == 12 * 5
    assert set(finals) in ({(True, 0), (False, 1)}, {(True, 1), (False, 0)})
