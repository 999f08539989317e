# `docker compose up` from the root of the clone. See docs/reference/deployment.md.
name: lattisign
include:
  - deploy/compose/compose.yaml
