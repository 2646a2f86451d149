# A fleet on one host. Its keys and log are in the folder $OPTFLEET_DATA; see docs/deploy.md.
name: optfleet

x-part: &part
  image: optfleet:local
  pull_policy: never
  user: ${OPTFLEET_USER:?set OPTFLEET_USER to the uid and gid that own the keys, with a colon between}
  init: true
  read_only: true
  tmpfs: ["/tmp:exec"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 30s

x-peer: &peer
  environment:
    OPTFLEET_BROKER: tcp://broker:7455
    OPTFLEET_KEYS: /run/secrets/peer.key
  secrets: [peer.key]
  depends_on: [broker]

services:
  broker:
    <<: *part
    build:
      context: ../..
      dockerfile: deploy/container/Dockerfile
    command: [broker, "--bind=tcp://0.0.0.0:7455", "--http=0.0.0.0:7456", --logging]
    environment:
      OPTFLEET_KEYS: /run/secrets/broker.key
    secrets: [broker.key]
    ports: ["127.0.0.1:7455:7455", "127.0.0.1:7456:7456"]
    mem_limit: 2g
    healthcheck:
      test: [CMD, optfleet, status, "--connect=tcp://127.0.0.1:7455", --patience=5s]
      timeout: 10s

  logger:
    <<: [*part, *peer]
    command: [logger, --db=/log/run.db]
    volumes: ["${OPTFLEET_DATA:?set OPTFLEET_DATA to the folder that has keys and log}/log:/log"]
    mem_limit: 1g

  worker:
    <<: [*part, *peer]
    command: [worker, --drain-timeout=20s]
    cpus: 2
    mem_limit: 4g

secrets:
  broker.key:
    file: ${OPTFLEET_DATA}/keys/broker.key
  peer.key:
    file: ${OPTFLEET_DATA}/keys/peer.key
