#!/bin/sh
# Fills $SEQFLOCK_PREFIX with what entrypoint.sh needs, and compiles the kernels. Run it once on each machine.
set -eu
mkdir -p "${SEQFLOCK_PREFIX:?name a folder to fill}"
cd "$SEQFLOCK_PREFIX"
mkdir -p lib conf log

ln -sfn "$(python -c 'import pyflink; print(pyflink.__path__[0])')" flink
ln -sf "$PWD"/flink/lib/*.jar "$PWD"/flink/opt/flink-python*.jar lib
python -c 'import pathlib, seqflock.jobs.workarounds as w; w.write_loopback_jar(pathlib.Path("lib"))'
cp flink/conf/* conf
# Without this line, a TaskManager tells the others the address by which it reaches the JobManager.
sed '/^  host: localhost$/d' flink/conf/config.yaml >conf/config.yaml

seqflock jars jars
seqflock generate shapes --to - | seqflock cluster - -k 2 >/dev/null
