#!/bin/sh
# entrypoint.sh jobmanager|taskmanager [-D KEY=VALUE]...
# entrypoint.sh application SETTINGS.toml [-D KEY=VALUE]... [--fromSavepoint PATH]
# entrypoint.sh COMMAND..., for any other seqflock command.
set -eu
prefix=${SEQFLOCK_PREFIX:?name the folder that prepare.sh filled}
role=${1-}

case "$role" in
jobmanager | taskmanager | application | bash)
    shift
    export FLINK_HOME="$prefix" FLINK_PID_DIR="$prefix/log" PATH="$prefix/bin:$PATH"
    ;;
esac

case "$role" in
jobmanager | taskmanager)
    exec "$role.sh" start-foreground "$@"
    ;;
application)
    settings=${1:?name the file of settings}
    shift
    exec standalone-job.sh start-foreground --job-classname org.apache.flink.client.python.PythonDriver "$@" \
        -pym seqflock application --config "$settings"
    ;;
bash) # Flink on Kubernetes starts its scripts this way.
    exec bash "$@"
    ;;
*)
    export SEQFLOCK_JARS="$prefix/jars"
    exec seqflock "$@"
    ;;
esac
