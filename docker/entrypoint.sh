#!/bin/sh
# entrypoint.sh jobmanager|taskmanager [-D KEY=VALUE]..., or any seqflock command.
set -eu
prefix=${SEQFLOCK_PREFIX:?name the folder that prepare.sh filled}

case "${1-}" in
jobmanager | taskmanager)
    role=$1
    shift
    export FLINK_HOME="$prefix/flink" FLINK_LIB_DIR="$prefix/lib" FLINK_CONF_DIR="$prefix/conf"
    export FLINK_LOG_DIR="$prefix/log" FLINK_PID_DIR="$prefix/log"
    exec "$FLINK_HOME/bin/$role.sh" start-foreground "$@"
    ;;
*)
    export SEQFLOCK_JARS="$prefix/jars"
    exec seqflock "$@"
    ;;
esac
