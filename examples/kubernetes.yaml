# seqflock under the Flink Kubernetes operator, with its state in S3. Build the image from docker/Dockerfile, and make
# a Secret named seqflock that holds AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and any SEQFLOCK_KAFKA_* variables.
apiVersion: v1
kind: ConfigMap
metadata:
  name: seqflock
data:
  job.toml: |
    input = "kafka://kafka:9092/segments"
    output = "kafka://kafka:9092/results"
    state = "s3://my-bucket/seqflock"
    k = 5
    checkpoint_every = 5
---
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata:
  name: seqflock
spec:
  image: seqflock:0.2
  flinkVersion: v2_3
  serviceAccount: flink
  flinkConfiguration:
    kubernetes.entry.path: /usr/local/bin/entrypoint.sh
    kubernetes.flink.conf.dir: /opt/seqflock/conf
    kubernetes.flink.log.dir: /opt/seqflock/log
    high-availability.type: kubernetes
    high-availability.storageDir: s3://my-bucket/seqflock-ha
    execution.checkpointing.dir: s3://my-bucket/seqflock/checkpoints
    execution.checkpointing.savepoint-dir: s3://my-bucket/seqflock/savepoints
    execution.checkpointing.num-retained: "5"
    s3.region: eu-west-1
    taskmanager.numberOfTaskSlots: "1"
    # The rest of the pod's memory is for the worker's two Python processes.
    taskmanager.memory.task.off-heap.size: 2g
  logConfiguration:
    # The console only: beside a log file, RocksDB fails to scale down.
    log4j-console.properties: |
      rootLogger.level = INFO
      rootLogger.appenderRef.console.ref = Console
      appender.console.name = Console
      appender.console.type = CONSOLE
      appender.console.layout.type = PatternLayout
      appender.console.layout.pattern = %d %-5p %c{1} %m%n
      # Beam logs its workers' whole environment, with the credentials in it.
      logger.beam.name = org.apache.beam.runners.fnexecution
      logger.beam.level = ERROR
  podTemplate:
    spec:
      containers:
        - name: flink-main-container
          envFrom:
            - secretRef: {name: seqflock}
          volumeMounts:
            - {name: settings, mountPath: /etc/seqflock}
      volumes:
        - name: settings
          configMap: {name: seqflock}
  jobManager:
    resource: {cpu: 1, memory: 2g}
  taskManager:
    resource: {cpu: 2, memory: 6g}
  job:
    jarURI: local:///opt/seqflock/opt/flink-python-2.3.0.jar
    entryClass: org.apache.flink.client.python.PythonDriver
    args: [-pym, seqflock, application, --config, /etc/seqflock/job.toml]
    parallelism: 2
    upgradeMode: savepoint
