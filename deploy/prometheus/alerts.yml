# Each alert has an entry in docs/reference/runbook.md, and a test in alerts.test.yml.
groups:
  - name: lattisign
    rules:
      # Discovery drops a target that is gone, so a job that has lost them all counts too.
      - alert: LattisignDown
        expr: |
          up{job=~"lattisign.*"} == 0
          or (group by (job) (last_over_time(up{job=~"lattisign.*"}[1h])) unless on (job) up)
          or absent(up{job=~"lattisign.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: lattisign cannot be scraped.
          runbook: docs/reference/runbook.md#lattisigndown

      - alert: LattisignNotReady
        expr: lattisign_ready == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} runs, but is not ready."
          runbook: docs/reference/runbook.md#lattisignnotready

      # Callers' own mistakes are not errors of the service.
      - alert: LattisignErrorRate
        expr: |
          sum by (job, instance) (rate(lattisign_request_duration_seconds_count{code=~"INTERNAL|UNAVAILABLE|DEADLINE_EXCEEDED"}[5m]))
            / sum by (job, instance) (rate(lattisign_request_duration_seconds_count[5m]))
          > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} fails {{ $value | humanizePercentage }} of its calls."
          runbook: docs/reference/runbook.md#lattisignerrorrate

      # Single calls only: a batch or a change of keys takes longer by its nature.
      - alert: LattisignLatency
        expr: |
          histogram_quantile(0.99, sum by (job, instance, le) (rate(lattisign_request_duration_seconds_bucket{operation=~"sign|verify", code="OK"}[5m]))) > 0.05
          and sum by (job, instance) (rate(lattisign_request_duration_seconds_count{operation=~"sign|verify", code="OK"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "One call in 100 to {{ $labels.instance }} takes over 50 ms."
          runbook: docs/reference/runbook.md#lattisignlatency

      - alert: LattisignShedding
        expr: sum by (job, instance) (rate(lattisign_requests_refused_total{reason="overload"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing work for lack of room."
          runbook: docs/reference/runbook.md#lattisignshedding

      # Early enough to act before the default --max-staleness of five minutes.
      - alert: LattisignReplicaStale
        expr: lattisign_store_staleness_seconds > 30
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot read its store."
          runbook: docs/reference/runbook.md#lattisignreplicastale

      - alert: LattisignAuditLogFailing
        expr: lattisign_audit_failing == 1 or increase(lattisign_audit_failures_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its audit log, and so refuses to sign."
          runbook: docs/reference/runbook.md#lattisignauditlogfailing

      # Without TLS the expiry is 0.
      - alert: LattisignCertificateExpiring
        expr: (lattisign_tls_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has under 14 days left."
          runbook: docs/reference/runbook.md#lattisigncertificateexpiring

      # Attempts are geometric, so the mean of n signatures has a relative standard error under
      # 1/sqrt(n). The drift must pass both seven such errors and 5%.
      - alert: LattisignAttemptsDrift
        expr: |
          abs(
            increase(lattisign_sign_attempts_sum{mode="hedged"}[1h])
              / increase(lattisign_sign_attempts_count{mode="hedged"}[1h])
              / ignoring (mode) group_left lattisign_expected_sign_attempts
            - 1
          )
          > clamp_min(7 / sqrt(increase(lattisign_sign_attempts_count{mode="hedged"}[1h]) >= 1000), 0.05)
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.algorithm }} on {{ $labels.instance }} is {{ $value | humanizePercentage }} off its expected attempts."
          runbook: docs/reference/runbook.md#lattisignattemptsdrift

      - alert: LattisignSignatureFault
        expr: increase(lattisign_signature_faults_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} made a signature that does not verify."
          runbook: docs/reference/runbook.md#lattisignsignaturefault

      - alert: LattisignWorkerPanic
        expr: increase(lattisign_worker_panics_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "A worker of {{ $labels.instance }} panicked, and failed the requests that it held."
          runbook: docs/reference/runbook.md#lattisignworkerpanic

      - alert: LattisignRowRefused
        expr: increase(lattisign_store_rows_refused_total[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} found a damaged or altered row in its store."
          runbook: docs/reference/runbook.md#lattisignrowrefused

      - alert: LattisignStoreRolledBack
        expr: lattisign_store_rows_rolled_back > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} holds changes that its store has lost. Do not restart it."
          runbook: docs/reference/runbook.md#lattisignstorerolledback

      - alert: LattisignRotationOverdue
        expr: max by (job) (lattisign_rotations_overdue) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A scheduled rotation has not happened.
          runbook: docs/reference/runbook.md#lattisignrotationoverdue
