"""The private PyFlink calls and patches that launching needs, each with its reason. Tied to one Flink version."""

import hashlib
import os
import struct
import time
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from seqflock.errors import UserError
from seqflock.jobs.failures import explain
from seqflock.kafka.java import child, java

_SERVER_FACTORY = "org/apache/beam/sdk/fn/server/ServerFactory$InetSocketAddressServerFactory.class"
_SERVER_FACTORY_SHA256 = "c1118447c1a3ca918c1a766c1319a42789455667f0ad312689ffabed3849cfe9"
_BUILDER = "org/apache/beam/vendor/grpc/v1p60p1/io/grpc/netty/NettyServerBuilder"

_JVM_OPTIONS = (
    *("-XX:+IgnoreUnrecognizedVMOptions", "-Xmx2g", "-XX:+UseSerialGC", "-XX:+UseTransparentHugePages"),
    # Batches die young if they get the room. -Xms660m would say the same, but not give way to a smaller -Xmx.
    *("-XX:MaxRAM=660m", "-XX:InitialRAMPercentage=100"),
    # Twenty times the defaults. Optimising what runs once a checkpoint would take a quarter of a core for minutes.
    *("-XX:Tier4InvocationThreshold=100000", "-XX:Tier4MinInvocationThreshold=12000"),
    *("-XX:Tier4CompileThreshold=300000", "-XX:Tier4BackEdgeThreshold=800000"),
)


def flink_home() -> Path:
    import pyflink

    return Path(pyflink.__file__).parent


def write_loopback_jar(folder: Path) -> Path:
    """A jar that makes Beam's gRPC servers listen on loopback, if it comes before flink-python's.

    Beam makes a loopback address and then passes on only its port, as `forPort(address.getPort())`, and has
    no option for it. This rewrites that one call in the installed class to `forAddress(address)`.
    """
    with zipfile.ZipFile(next((flink_home() / "opt").glob("flink-python*.jar"))) as jar:
        code = jar.read(_SERVER_FACTORY) if _SERVER_FACTORY in jar.namelist() else b""
    if hashlib.sha256(code).hexdigest() != _SERVER_FACTORY_SHA256:
        raise UserError("this Flink's ports cannot be kept on loopback: install apache-flink==2.3.0")

    count, at, offsets = int.from_bytes(code[8:10]), 10, [0]
    while len(offsets) < count:  # Walk the constant pool. A long or a double takes two entries.
        tag = code[at]
        offsets += [at] * (2 if tag in (5, 6) else 1)
        at += (
            3 + int.from_bytes(code[at + 1 : at + 3])
            if tag == 1
            else {5: 9, 6: 9, 7: 3, 8: 3, 15: 4, 16: 3}.get(tag, 5)
        )
    texts = (b"forAddress", f"(Ljava/net/SocketAddress;)L{_BUILDER};".encode())
    added = b"".join(struct.pack(">BH", 1, len(text)) + text for text in texts)
    added += struct.pack(">BHH", 12, count, count + 1)  # The name and type, then the method in forPort's class.
    added += b"\x0a" + code[offsets[25] + 1 : offsets[25] + 3] + struct.pack(">H", count + 2)
    body = code[at:].replace(bytes.fromhex("b60018 b80019"), bytes.fromhex("000000 b8") + struct.pack(">H", count + 3))
    path = folder / "beam-loopback.jar"
    with zipfile.ZipFile(path, "w") as jar:
        jar.writestr(_SERVER_FACTORY, code[:8] + struct.pack(">H", count + 4) + code[10:at] + added + body)
    return path


@contextmanager
def flink_jvm(
    scratch: Path, log: Path, libraries: Sequence[Path] = (), plugins: Sequence[Path] = (), options: Sequence[str] = ()
) -> Iterator[None]:
    """Start the JVM that PyFlink drives.

    PyFlink would start it with a fixed classpath, in our process group, with a pipe for its errors that
    nobody reads, and with no way to stop it.
    """
    os.environ["FLINK_HOME"] = str(flink_home())
    from pyflink import java_gateway
    from pyflink import pyflink_gateway_server as launcher

    logins = ("SEQFLOCK_KAFKA_", "SEQFLOCK_REGISTRY_")  # They travel inside the job.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(logins)}
    environment.setdefault("MALLOC_ARENA_MAX", "2")  # Or each of RocksDB's and gRPC's threads hoards freed memory.
    port_file = scratch / "gateway-port"
    environment |= {"_PYFLINK_CONN_INFO_PATH": str(port_file), "FLINK_LOG_DIR": str(scratch), "TMPDIR": str(scratch)}
    if plugins:
        environment["FLINK_PLUGINS_DIR"] = str(_plugin_folder(scratch / "plugins", plugins))
    launcher.prepare_environment_variables(environment)
    classpath = [write_loopback_jar(scratch), launcher.construct_flink_classpath(environment), *libraries]
    command = [
        java(),
        *_JVM_OPTIONS,
        *options,
        "--add-opens=jdk.proxy2/jdk.proxy2=ALL-UNNAMED",
        *launcher.get_jvm_opts(environment),
        *environment.get("JVM_ARGS", "").split(),
        # Given `log.file`, RocksDB logs beside it, under names that are too long when it merges state to scale down.
        *(f"-Djava.io.tmpdir={scratch}", f"-Dseqflock.log={log}"),
        f"-Dlog4j.configurationFile={Path(__file__).with_name('log4j2.properties')}",
        *("-cp", os.pathsep.join(map(str, classpath)), "org.apache.flink.client.python.PythonGatewayServer"),
    ]
    # Whatever matters is in a checkpoint by the time that this ends, so the JVM needs no time to stop.
    with log.open("ab") as output, child(command, output, environment, patience=0) as process:
        while not port_file.exists():
            if process.poll() is not None:
                raise UserError(f"Flink's JVM did not start: {log.read_text(errors='replace').strip()[-300:]!r}")
            time.sleep(0.05)
        os.environ["PYFLINK_GATEWAY_PORT"] = str(int.from_bytes(port_file.read_bytes()[:4]))
        gateway = java_gateway.get_gateway()
        try:
            yield
        finally:
            gateway.close(keep_callback_server=True)


def _plugin_folder(folder: Path, added: Sequence[Path]) -> Path:
    """Flink's own plugins and the added ones, each in a folder of its own. The installed package is left as it is."""
    for jar in [*(flink_home() / "plugins").glob("*/*.jar"), *added]:
        (folder / jar.stem).mkdir(parents=True)
        (folder / jar.stem / jar.name).symlink_to(jar.resolve())
    return folder


def start_embedded_cluster(settings: Mapping[str, str], slots: int) -> int:
    """Start a session cluster in that JVM, and return its REST port.

    PyFlink's own local mode ends with the job, takes its answers along, and runs workers inside this process.
    """
    from pyflink.java_gateway import get_gateway

    flink = get_gateway().jvm.org.apache.flink
    configuration = flink.configuration.Configuration.fromMap(dict(settings))
    builder = flink.runtime.minicluster.MiniClusterConfiguration.Builder().setConfiguration(configuration)
    plugins = flink.core.plugin.PluginUtils.createPluginManagerFromRootFolder(configuration)
    flink.core.fs.FileSystem.initialize(configuration, plugins)
    builder.setPluginManager(plugins)
    cluster = flink.runtime.minicluster.MiniCluster(builder.setNumSlotsPerTaskManager(slots).build())
    cluster.start()
    return cluster.getRestAddress().get().getPort()


def remote_environment(settings: Mapping[str, str]) -> Any:
    """Outside `flink run`, `get_execution_environment` overrides the target with a local one."""
    from pyflink.datastream import StreamExecutionEnvironment
    from pyflink.java_gateway import get_gateway

    flink = get_gateway().jvm.org.apache.flink
    configuration = flink.configuration.Configuration.fromMap(dict(settings))
    return StreamExecutionEnvironment(flink.streaming.api.environment.StreamExecutionEnvironment(configuration))


def settings_of(environment: Any) -> dict[str, str]:
    """PyFlink's environment does not show its configuration."""
    return dict(environment._j_stream_execution_environment.getConfiguration().toMap())


def name_table_operators(environment: Any, source_uid: str, sink_uid: str) -> None:
    """The Table API gives its sources and sinks no uid, without which a changed graph cannot restore."""
    for last in environment._j_stream_execution_environment.getTransformations():
        for step in last.getTransitivePredecessors():
            kind = step.getClass().getSimpleName()
            if kind in ("SourceTransformation", "SinkTransformation"):
                step.setUid(source_uid if kind == "SourceTransformation" else sink_uid)


def rename_keyed_operators(results: Any, prefix: str, max_parallelism: int) -> None:
    """Put a prefix before the uids of seqflock's operators, so that a job can hold them twice."""
    for step in results._j_data_stream.getTransformation().getTransitivePredecessors():
        if step.getUid() in ("cutters", "buckets", "assigners"):
            step.setUid(f"{prefix}-{step.getUid()}")
            step.setMaxParallelism(max_parallelism)


def submit(environment: Any, name: str = "seqflock") -> None:
    with java_errors_in_one_line():
        environment.execute_async(name)


@contextmanager
def java_errors_in_one_line() -> Iterator[None]:
    """A refusal comes back as a Java stack trace, of which only the root cause helps. The rest may quote secrets."""
    from py4j.protocol import Py4JJavaError
    from pyflink.util.exceptions import JavaException

    try:
        yield
    except (Py4JJavaError, JavaException) as error:
        raise UserError(f"Flink refused the job: {explain(str(error)).message}") from None
