# Ports are published on loopback only, which is why the services may do without TLS and logins.
name: lattisign

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging: &logging
    driver: local

x-build: &build
  context: ../..
  dockerfile: deploy/Dockerfile
  target: server

x-replica: &replica
  <<: *confined
  profiles: [replicas]
  build: *build
  environment:
    LATTISIGN_ALLOW_PLAINTEXT: "true"
    LATTISIGN_DATABASE_URL: postgres://lattisign@localhost/lattisign?host=/var/run/postgresql
    # Long enough for the proxy's checks to notice.
    LATTISIGN_DRAIN_DELAY: 6s
    # The proxy balances each call, so its connections need not move.
    LATTISIGN_MAX_CONNECTION_AGE: "0"
  volumes:
    - replica-secrets:/var/lib/lattisign:ro
    - postgres-socket:/var/run/postgresql
  stop_grace_period: 15s
  depends_on:
    postgres: {condition: service_healthy}
    replica-secrets: {condition: service_completed_successfully}

services:
  lattisign:
    <<: *confined
    build: *build
    environment:
      LATTISIGN_ALLOW_PLAINTEXT: "true"
    ports: ["127.0.0.1:7420:7420"]
    volumes: ["data:/var/lib/lattisign"]

  prometheus:
    <<: *confined
    image: docker.io/prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    # With these, Docker does not ask outside name servers for a replica that is not running.
    dns_opt: ["ndots:1"]
    dns_search: ["."]
    volumes:
      - ../prometheus:/etc/prometheus:ro,z
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: docker.io/grafana/grafana:12.3.1
    environment:
      # Anyone who reaches the port may look, and there is no account to log in to.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/lattisign.json
      # Each of these would call another host.
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
      GF_SNAPSHOTS_EXTERNAL_ENABLED: "false"
    ports: ["127.0.0.1:3000:3000"]
    tmpfs: [/tmp]
    volumes:
      - ../grafana/dashboards:/etc/grafana/dashboards:ro,z
      - ../grafana/provider.yaml:/etc/grafana/provisioning/dashboards/lattisign.yaml:ro,z
      - ../grafana/datasource.yaml:/etc/grafana/provisioning/datasources/lattisign.yaml:ro,z
      - grafana:/var/lib/grafana
    depends_on: [prometheus]

  demo:
    <<: *confined
    profiles: [demo]
    build: {<<: *build, target: loadtest}
    command: [sh, /demo.sh, "3600"]
    init: true
    restart: "no"
    environment:
      LATTISIGN_SERVER: http://lattisign:7420
      LATTISIGN_DATA_DIR: /var/lib/lattisign
    volumes:
      - ./demo.sh:/demo.sh:ro,z
      - data:/var/lib/lattisign:ro
    depends_on:
      lattisign: {condition: service_healthy}

  replica-1: *replica
  replica-2: *replica

  replica-secrets:
    <<: *confined
    profiles: [replicas]
    build: {<<: *build, target: shell}
    command: [sh, /secrets.sh, /var/lib/lattisign]
    restart: "no"
    network_mode: none
    volumes:
      - ./secrets.sh:/secrets.sh:ro,z
      - replica-secrets:/var/lib/lattisign

  # It has no network and so needs no password: only the replicas are given its socket.
  postgres:
    profiles: [replicas]
    image: docker.io/library/postgres:17
    restart: unless-stopped
    logging: *logging
    security_opt: ["no-new-privileges:true"]
    network_mode: none
    environment:
      POSTGRES_USER: lattisign
      POSTGRES_HOST_AUTH_METHOD: trust
    volumes:
      - postgres:/var/lib/postgresql/data
      - postgres-socket:/var/run/postgresql
    healthcheck:
      # By TCP, because the socket also answers while the database is first being made.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, lattisign]
      interval: 2s
      retries: 60

  proxy:
    <<: *confined
    profiles: [replicas]
    image: docker.io/library/haproxy:3.2-alpine
    ports: ["127.0.0.1:7430:7430"]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro,z"]
    depends_on:
      replica-1: {condition: service_healthy}
      replica-2: {condition: service_healthy}

volumes:
  data:
  grafana:
  postgres:
  postgres-socket:
  prometheus:
  replica-secrets:
