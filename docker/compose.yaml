# docker compose -f docker/compose.yaml up --build
name: seqflock

x-seqflock: &seqflock
  build: {context: .., dockerfile: docker/Dockerfile}
  volumes: [state:/state]

services:
  kafka:
    image: apache/kafka:4.1.1
    ports: ["127.0.0.1:9092:9092"]
    volumes: [topics:/var/lib/kafka/data]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://:9092,INTERNAL://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INTERNAL://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 2
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, "kafka:19092"]
      interval: 10s
      start_period: 1m

  jobmanager:
    <<: *seqflock
    command: >-
      jobmanager -D jobmanager.rpc.address=jobmanager -D jobmanager.bind-host=0.0.0.0
      -D rest.address=jobmanager -D rest.bind-address=0.0.0.0
    ports: ["127.0.0.1:8081:8081"]
    restart: on-failure
    healthcheck:
      test: [CMD, python, -c, "import socket; socket.create_connection(('jobmanager', 8081))"]
      interval: 10s
      start_period: 1m

  taskmanager:
    <<: *seqflock
    command: taskmanager -D jobmanager.rpc.address=jobmanager -D taskmanager.bind-host=0.0.0.0
    deploy: {replicas: 2}
    restart: on-failure
    depends_on:
      jobmanager: {condition: service_healthy}

  job:
    <<: *seqflock
    command: >-
      run --input kafka://kafka:19092/segments --output kafka://kafka:19092/results -k 5
      --cluster jobmanager:8081 --state /state/job --parallelism 2
    restart: on-failure
    stop_grace_period: 150s # Time for a savepoint.
    depends_on:
      kafka: {condition: service_healthy}
      taskmanager: {condition: service_started}

  replay:
    <<: *seqflock
    entrypoint: [sh, -c]
    command:
      - seqflock generate shapes --sequences 2000 --to - | seqflock replay - --to kafka://kafka:19092/segments --rate 100
    depends_on:
      kafka: {condition: service_healthy}

volumes:
  state:
  topics:
