#!/bin/sh
# Makes $SEQFLOCK_PREFIX a Flink home with all that seqflock needs, and compiles the kernels. Run it once on each machine.
set -eu
mkdir -p "${SEQFLOCK_PREFIX:?name a folder to fill}"
cd "$SEQFLOCK_PREFIX"
mkdir -p lib opt plugins/s3 conf log
# An earlier version's jars would stand beside the new ones.
find lib opt -type l -delete
rm -f jars/*.jar plugins/s3/*.jar plugins/metrics-*/*.jar

# 1. Flink, from PyFlink's wheel. Its scripts take the folder above theirs for their home, so they are copied.
wheel=$(python -c 'import pyflink; print(pyflink.__path__[0])')
cp -R "$wheel/bin" .
ln -s "$wheel"/lib/*.jar "$wheel"/opt/flink-python*.jar lib
ln -sf "$wheel"/opt/* opt
for plugin in "$wheel"/plugins/metrics-*; do
    cp -R "$plugin" plugins
done

# 2. The Kafka connector, the plugin for S3, and the jar that keeps the workers' ports on loopback.
seqflock jars jars
ln -s "$PWD"/jars/flink-sql-connector-kafka-*.jar lib
for name in zstd-jni jose4j jackson-core jackson-databind jackson-annotations; do
    ln -s "$PWD/jars/$name"-*.jar lib
done
cp jars/flink-s3-fs-native-*.jar plugins/s3
python -c 'import pathlib, seqflock.jobs.workarounds as w; w.write_loopback_jar(pathlib.Path("lib"))'

# 3. Flink's settings, less a line. Without it, a TaskManager tells the others the address by which it reaches
# the JobManager.
cp "$wheel"/conf/* conf
sed '/^  host: localhost$/d' "$wheel/conf/config.yaml" >conf/config.yaml
# A job goes back a checkpoint if Kafka aborts its output. Flink takes this number from the cluster, not the job.
echo 'execution.checkpointing.num-retained: 5' >>conf/config.yaml

# 4. Log to the console only. If Flink's log file exists, RocksDB logs beside it, under names that are too long
# when it merges state to scale down.
grep -v -i 'rolling' "$wheel/conf/log4j-console.properties" >conf/log4j-console.properties

# 5. Beam logs its workers' whole environment, with the credentials in it. The sink warns of a metric at each checkpoint.
cat >>conf/log4j-console.properties <<'END'
logger.beam.name = org.apache.beam.runners.fnexecution
logger.beam.level = ERROR
logger.metrics.name = org.apache.flink.metrics.MetricGroup
logger.metrics.level = ERROR
END

seqflock generate shapes --to - | seqflock cluster - -k 2 >/dev/null
