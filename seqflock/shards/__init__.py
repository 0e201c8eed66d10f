"""One group on many workers.

    by shard: cut into pieces -+-> a sample -> by group: learn -> versions of the models -+
                               +----------------------------------------------------------+-> by shard: assign

Flink has no cycles, and none is needed: the learner sees a sample, and the shards assign everything. Each item has a
*point* in the input, which its time or its record's timestamp decides. The learner takes the shards' samples in order
of their points, and a version takes effect after a stated point, whenever it happens to arrive. So results depend on
neither parallelism nor timing.
"""
