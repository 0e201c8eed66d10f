import subprocess
import sys

ASK_FLINK = """
import sys
from pathlib import Path
from pyflink.java_gateway import get_gateway
from seqflock.jobs.options import MAX_PARALLELISM
from seqflock.jobs.workarounds import flink_jvm
from seqflock.operators.keys import KEYS

with flink_jvm(Path(sys.argv[1]), Path(sys.argv[1], "log")):
    jvm = get_gateway().jvm
    flink = jvm.org.apache.flink
    for key in KEYS:
        row = flink.types.Row(2)
        row.setField(0, key)
        selected = jvm.KeyByKeySelector().getKey(row)
        print(flink.runtime.state.KeyGroupRangeAssignment.assignToKeyGroup(selected, MAX_PARALLELISM))
"""


def test_flink_puts_each_bucket_in_the_key_group_of_its_number(tmp_path):
    """Or workers would get unequal shares of the groups and shards."""
    printed = subprocess.check_output([sys.executable, "-c", ASK_FLINK, tmp_path], text=True)
    assert list(map(int, printed.split())) == list(range(120))
