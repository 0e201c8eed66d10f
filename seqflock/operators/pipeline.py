"""The operators between raw records and results: decode in batches, key by bucket, cluster."""

import time
from typing import Any

import numpy as np
import pandas
import pyarrow
from pyflink.common import Row, Types
from pyflink.datastream import DataStream
from pyflink.table import DataTypes, ScalarFunction, StreamTableEnvironment, Table
from pyflink.table.expressions import col
from pyflink.table.udf import udf

from seqflock.formats.decoding import Decoder, RawBatch
from seqflock.operators import memory, workarounds
from seqflock.operators.blocks import by_bucket
from seqflock.operators.function import BLOCKS, BYTES, TO_LEARNER, ClusterBuckets, cpu_milliseconds
from seqflock.operators.keys import KEYS
from seqflock.operators.plan import Plan, Stage
from seqflock.settings import ReadOptions
from seqflock.shards.routing import stamp_in_order
from seqflock.state import snapshot
from seqflock.stream.columns import Block, Coded

SMALL_RECORD_BYTES, BYTES_PER_ROW = 1024, 256


def cluster_records(tables: StreamTableEnvironment, records: Table, plan: Plan) -> DataStream:
    """`records` has place, position, value and perhaps arrival. The results are Row(key, value), or lines."""
    blocks = tables.to_append_stream(_decoded(tables, _weighed(tables, records), plan), BLOCKS)
    if plan.inherited:  # Each bucket must take up its inheritance, though no record may come for it.
        nothing = bytearray(snapshot.pack(Block()))
        greetings = blocks.get_execution_environment().from_collection([Row(key, nothing) for key in KEYS], BLOCKS)
        blocks = blocks.union(greetings.uid("greetings"))
    output_type = Types.STRING() if plan.as_text else Types.ROW_NAMED(["key", "value"], [Types.STRING(), BYTES])

    def staged(stream: DataStream, stage: Stage, uid: str, name: str, kind: Any) -> DataStream:
        keyed = workarounds.keyed_by_first_field(stream, Types.INT())
        return keyed.process(ClusterBuckets(plan, stage), kind).uid(uid).name(name).set_parallelism(plan.parallelism)

    if plan.stages == ["whole"]:
        return staged(blocks, "whole", "buckets", "seqflock", output_type)
    pieces = staged(blocks, "cut", "cutters", "seqflock", BLOCKS)
    models = staged(pieces.get_side_output(TO_LEARNER), "learn", "buckets", "learner", BLOCKS)
    return staged(pieces.union(models), "assign", "assigners", "assigners", output_type)


def cluster_stream(stream: DataStream, plan: Plan) -> DataStream:
    """For a stream of strings or of bytes. A record arrives when it is decoded, and its source is "stream/"."""
    tables = StreamTableEnvironment.create(stream.get_execution_environment())
    tables.create_temporary_view("seqflock_input", tables.from_data_stream(stream).alias("value"))
    columns = "'stream/' AS place, CAST(0 AS BIGINT) AS `position`, CAST(`value` AS BYTES) AS `value`"
    return cluster_records(tables, tables.sql_query(f"SELECT {columns} FROM seqflock_input"), plan)


class DecodeBatches(ScalarFunction):
    """The first row of its answer holds the keys and blocks of the whole batch. It must answer every row."""

    def __init__(self, plan: Plan) -> None:
        self._spooled = plan.spooled
        self._decoder = Decoder(ReadOptions() if plan.spooled else plan.reading, plan.framing)
        self._sharding = plan.settings.stream.shards, len(plan.stages) > 1

    def open(self, function_context: Any) -> None:
        memory.prepare_for_batches()
        pyarrow.set_memory_pool(pyarrow.system_memory_pool())  # So that this holds for Arrow's buffers too.
        function_context.get_metric_group().add_group("seqflock").gauge("cpu_ms", cpu_milliseconds)

    def is_deterministic(self) -> bool:
        """Or the planner would call it again for each use of its result."""
        return False

    def eval(self, places: Any, positions: Any, values: Any, arrivals: Any = None) -> Any:
        memory.free_cycles()
        is_record = places.notna().to_numpy()
        raws = values.to_numpy()[is_record].tolist()
        shares: list[tuple[int, bytes]] = []
        if self._spooled and not any(places[is_record]):  # What release 0.1 spooled has places, and is still raw.
            for raw, number in zip(raws, positions.to_numpy()[is_record].tolist(), strict=True):
                shares += by_bucket(stamp_in_order(snapshot.unpack(raw, Block), number), *self._sharding)
        elif raws:
            codes, names = pandas.factorize(places.to_numpy()[is_record])
            now = time.time()
            stamps = np.full(len(raws), int(1000 * now)) if arrivals is None else _milliseconds(arrivals)[is_record]
            offsets = positions.to_numpy()[is_record].astype(np.int64)
            batch = RawBatch(
                Coded(names.tolist(), codes.astype(np.int32)), offsets, raws, None if self._spooled else stamps
            )
            shares = list(by_bucket(self._decoder.decode(batch, now), *self._sharding))
        keys, blocks = np.full(len(values), None), np.full(len(values), None)
        keys[0], blocks[0] = [KEYS[bucket] for bucket, _ in shares], [data for _, data in shares]
        return pandas.DataFrame({"keys": keys, "blocks": blocks})


def _milliseconds(times: Any) -> np.ndarray:
    return times.to_numpy("datetime64[ms]").astype(np.int64).clip(0)


def _weighed(tables: StreamTableEnvironment, records: Table) -> Table:
    """Each record, and after a large one, empty rows in proportion to its size.

    PyFlink limits a batch in rows only, so a backlog of large records would fill the JVM's heap, and hold up
    a checkpoint for as long as their distances take.
    """
    tables.create_temporary_view("seqflock_records", records)
    arrival = ", CAST(arrival AS TIMESTAMP(3))" if "arrival" in records.get_resolved_schema().get_column_names() else ""
    tables.get_config().set_local_timezone("UTC")
    # SQL has no length of bytes. Counting characters is slow, so a cast that would cut the record comes first.
    is_small = f"`value` IS NULL OR `value` = CAST(`value` AS VARBINARY({SMALL_RECORD_BYTES}))"
    padded = f"SPLIT('x' || REPEAT(',', CHAR_LENGTH(CAST(`value` AS STRING)) / {BYTES_PER_ROW}), ',')"
    marks = f"CASE WHEN {is_small} THEN ARRAY['x'] ELSE {padded} END"
    return tables.sql_query(
        f"SELECT CASE WHEN mark = 'x' THEN place END, `position`, CASE WHEN mark = 'x' THEN `value` END{arrival}"
        f" FROM seqflock_records CROSS JOIN UNNEST({marks}) AS marks(mark)"
    )


def _decoded(tables: StreamTableEnvironment, records: Table, plan: Plan) -> Table:
    fields = [("keys", DataTypes.INT()), ("blocks", DataTypes.BYTES())]
    answer = DataTypes.ROW([DataTypes.FIELD(name, DataTypes.ARRAY(kind)) for name, kind in fields])
    decode = udf(DecodeBatches(plan), result_type=answer, func_type="pandas", deterministic=False)
    columns = map(col, records.get_resolved_schema().get_column_names())
    tables.create_temporary_view("seqflock_batches", records.map(decode(*columns)).alias("keys", "blocks"))
    return tables.sql_query(
        "SELECT `keys`[number], block FROM (SELECT * FROM seqflock_batches WHERE `keys` IS NOT NULL)"
        " CROSS JOIN UNNEST(blocks) WITH ORDINALITY AS shares(block, number)"
    )
