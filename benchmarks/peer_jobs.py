"""The PyFlink jobs that seqflock's is measured against: python -m benchmarks.peer_jobs KIND SERVERS IN OUT."""

import json
import signal
import sys
import tempfile
from pathlib import Path

import numpy as np
from pyflink.common import SimpleStringSchema, Types, WatermarkStrategy
from pyflink.datastream import KeyedProcessFunction
from pyflink.datastream.connectors import DeliveryGuarantee, kafka
from pyflink.datastream.state import ValueStateDescriptor

from seqflock.jobs import workarounds
from seqflock.jobs.run import EMBEDDED
from seqflock.kafka.jars import jars


class Nothing(KeyedProcessFunction):
    def process_element(self, value, ctx):
        return [value] if ctx.get_current_key() == "marker" else ()


class Textbook(KeyedProcessFunction):
    """Less than SeqClu does: the 48 banded distances, the nearest cluster and a vote."""

    def open(self, runtime_context):
        self.state = runtime_context.get_state(ValueStateDescriptor("model", Types.PICKLED_BYTE_ARRAY()))

    def process_element(self, value, ctx):
        from dtaidistance import dtw

        if ctx.get_current_key() == "marker":
            yield value
            return
        record = json.loads(value)
        values = np.array(record["values"])
        values = (values - values.mean()) / values.std()
        model = self.state.value() or {"prototypes": [], "votes": np.zeros(48)}
        if len(model["prototypes"]) < 48:
            model["prototypes"].append(values)
        else:
            distances = np.array(
                [dtw.distance_fast(values, one, window=len(values) // 10) for one in model["prototypes"]]
            )
            model["votes"][distances.argmin()] += 1
            yield json.dumps({"sequence": record["sequence"], "cluster": int(distances.reshape(6, 8).mean(1).argmin())})
        self.state.update(model)


def main(kind, servers, source_topic, sink_topic):
    with tempfile.TemporaryDirectory() as name, workarounds.flink_jvm(Path(name), Path(name, "flink.log")):
        settings = {
            "execution.target": "remote",
            "rest.address": "127.0.0.1",
            "rest.port": str(workarounds.start_embedded_cluster(EMBEDDED, 1)),
            "python.executable": sys.executable,
            "parallelism.default": "1",
            "state.backend.type": "rocksdb",
            "execution.checkpointing.interval": "1 s",
            "execution.checkpointing.dir": f"file://{name}/checkpoints",
        }
        environment = workarounds.remote_environment(settings)
        environment.add_jars(jars("connector")[0].as_uri())
        source = kafka.KafkaSource.builder().set_bootstrap_servers(servers).set_topics(source_topic)
        source.set_group_id(source_topic).set_property("isolation.level", "read_committed")
        source.set_value_only_deserializer(SimpleStringSchema())
        serializer = kafka.KafkaRecordSerializationSchema.builder().set_topic(sink_topic)
        sink = kafka.KafkaSink.builder().set_bootstrap_servers(servers).set_transactional_id_prefix(sink_topic)
        sink.set_record_serializer(serializer.set_value_serialization_schema(SimpleStringSchema()).build())
        sink.set_delivery_guarantee(DeliveryGuarantee.EXACTLY_ONCE).set_property("transaction.timeout.ms", "900000")
        records = environment.from_source(source.build(), WatermarkStrategy.no_watermarks(), "source")
        keyed = records.key_by(lambda value: value.split('"', 4)[3], Types.STRING())  # Cheaper than parsing it.
        keyed.process(Nothing() if kind == "nothing" else Textbook(), Types.STRING()).sink_to(sink.build())
        workarounds.submit(environment)
        print("Started", flush=True)
        signal.sigwait([signal.SIGINT])


if __name__ == "__main__":
    main(*sys.argv[1:])
