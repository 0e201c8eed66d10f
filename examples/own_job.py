"""A PyFlink job with seqflock as one of its steps: which pumps vibrate alike? Run it with `python own_job.py`."""

import json
import math

from pyflink.common import Types
from pyflink.datastream import StreamExecutionEnvironment

from seqflock.jobs.datastream import add_seqflock


def reading(pump: int, second: int) -> str:
    """The first six pumps hum slowly, and the others quickly."""
    period = 30 if pump < 6 else 6
    vibration = math.sin(2 * math.pi * second / period) + 0.1 * math.sin(pump * second)
    return json.dumps({"pump": f"pump-{pump}", "ts": 1_800_000_000 + second, "vibration": vibration})


environment = StreamExecutionEnvironment.get_execution_environment()
environment.set_parallelism(1)
environment.enable_checkpointing(5000)  # The checkpoints hold seqflock's models too.

readings = [reading(pump, second) for second in range(300) for pump in range(12)]
events = environment.from_collection(readings, Types.STRING())
results = add_seqflock(
    events, n_clusters=2, method="seqclu", id_column="pump", time_column="ts", value_columns="vibration", window="1m"
)
results.filter(lambda result: json.loads(result)["type"] == "assignment").print()
environment.execute("pumps")
