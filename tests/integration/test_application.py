"""Application mode, as standalone-job.sh and the Kubernetes operator start it."""

import tomllib
import zipfile

import jsonschema
import yaml

from seqflock.jobs.flink_api import FlinkApi, FlinkJob
from seqflock.jobs.folder import StateFolder
from seqflock.kafka.client import Kafka
from seqflock.kafka.jars import fetch
from tests.integration.harness import PLAINTEXT, committed, exposed_sockets, produce, wait_until
from tests.integration.standalone import Home, kill
from tests.integration.test_faults import QUARTERS, assert_undisturbed
from tests.support import ROOT, of_type, seqflock

SECRET = "hunter2secret"


def test_a_killed_jobmanager_a_savepoint_and_rescaling(topic, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    source, sink, folder = topic(partitions=2), topic(), StateFolder(tmp_path / "state")
    settings = tmp_path / "job.toml"
    text = f'input = "{source}"\noutput = "{sink}"\nstate = "{folder}"\nemit_every = 1\n'
    text += f'kafka_property = ["ssl.key.password={SECRET}"]\n'
    settings.write_text(f"{text}k = 3")

    def until_assigned(count):
        def enough():
            assert jobmanager.poll() is None, home.logs("application")[-20_000:]
            return sum(not one["provisional"] for one in of_type(committed(sink), "assignment")) >= count

        wait_until(enough)
        api = FlinkApi(home.address)
        (job,) = api.jobs()
        return FlinkJob(api, job["jid"])

    def workers(job):
        return max(vertex["parallelism"] for vertex in job.details()["vertices"])

    # Scaling down from a checkpoint makes RocksDB's longest paths.
    with Home(tmp_path / "a-flink-home-whose-path-is-long") as home:
        home.settings |= {
            "high-availability.type": "zookeeper",
            "high-availability.zookeeper.quorum": home.start_zookeeper(),
            "high-availability.zookeeper.client.session-timeout": "5s",
            "high-availability.storageDir": (tmp_path / "ha").as_uri(),
            "high-availability.cluster-id": "seqflock",
            "parallelism.default": 2,
        }
        home.start("taskmanager")
        jobmanager = home.start("application", settings)
        produce(source, QUARTERS[0])
        job = until_assigned(200)
        assert workers(job) == 2
        assert exposed_sockets(home.family()) == []
        assert "running" in seqflock("status", "--config", settings, "--cluster", home.address).stdout
        pages = ["jobmanager/config", "jobmanager/environment", f"jobs/{job.id}/config", f"jobs/{job.id}/plan"]
        assert not any(SECRET in str(home.get(page)) for page in pages)

        # 1. Another JobManager takes the job over, and a client that asks meanwhile waits for it.
        produce(source, QUARTERS[1])
        kill(jobmanager)
        jobmanager = home.start("application", settings)
        assert job.state() is not None
        assert until_assigned(550).id == job.id
        job.api.call("PATCH", f"jobs/{job.id}")
        jobmanager.wait(60)

        # 2. Other settings are refused.
        settings.write_text(f"{text}k = 4")
        home.start("application", settings).wait(90)
        assert "k (n_clusters) is 4, but was 3" in home.logs("application")
        settings.write_text(f"{text}k = 3")

        # 3. With no savepoint given, it goes on from the folder's last checkpoint, on fewer workers.
        home.settings["parallelism.default"] = 1
        jobmanager = home.start("application", settings)
        produce(source, QUARTERS[2])
        job = until_assigned(850)
        assert workers(job) == 1
        assert not job.failures()
        assert job.stop((tmp_path / "elsewhere").as_uri(), drain=False, seconds=60)
        jobmanager.wait(60)

        # 4. From the savepoint, on more workers, to the end.
        home.settings["parallelism.default"] = 2
        (savepoint,) = (tmp_path / "elsewhere").iterdir()
        jobmanager = home.start("application", settings, "--fromSavepoint", savepoint.as_uri())
        produce(source, QUARTERS[3])
        job = until_assigned(1150)
        assert workers(job) == 2
        kafka = Kafka(source, PLAINTEXT)
        wait_until(lambda: kafka.has_read(folder.read().id, kafka.offsets(latest=True)))
        assert job.stop((tmp_path / "elsewhere").as_uri(), drain=True, seconds=60)
        assert_undisturbed(sink)
        assert SECRET not in home.logs()


def test_the_kubernetes_manifest_fits_the_operators_schema(tmp_path):
    jar = fetch(
        "org.apache.flink:flink-kubernetes-operator-api:1.10.0",
        "b1f44814e17514fa8395c61b329a3ee9087123a5bda5b21fe1a495d5182c30b6",
        tmp_path,
    )
    definition = zipfile.Path(jar, "META-INF/fabric8/flinkdeployments.flink.apache.org-v1.yml").read_text()
    schema = closed(yaml.load(definition, yaml.CSafeLoader)["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    spec = schema["properties"]["spec"]
    spec["properties"]["flinkVersion"]["enum"].append("v2_3")  # Only later operators have it.
    settings, deployment = yaml.safe_load_all((ROOT / "examples" / "kubernetes.yaml").read_text())
    jsonschema.validate(deployment["spec"], spec)
    assert not jsonschema.Draft202012Validator(spec).is_valid(deployment["spec"] | {"imag": "misspelt"})

    # The settings pass every check that comes before Flink is needed.
    (tmp_path / "job.toml").write_text(settings["data"]["job.toml"])
    command = deployment["spec"]["job"]["args"][2:-1]
    assert "Flink runs this command" in seqflock(*command, tmp_path / "job.toml", ok=False).stderr
    state = tomllib.loads(settings["data"]["job.toml"])["state"]
    assert deployment["spec"]["flinkConfiguration"]["execution.checkpointing.dir"] == f"{state}/checkpoints"


def closed(schema):
    """Kubernetes drops a field that a schema does not name, so here such a field is an error."""
    if "properties" in schema:
        schema["additionalProperties"] = False
    for part in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        closed(part)
    return schema
