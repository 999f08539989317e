# promtool test rules deploy/prometheus/alerts.test.yml
# In each test the instance "bad" must fire, and the others, each named for its case, must not.
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: LattisignDown
    interval: 1m
    input_series:
      - series: up{job="lattisign", instance="bad"}
        values: 1x4 0x10 stale
      - series: up{job="lattisign", instance="restarted"}
        values: 1 1 0 1x12 stale
      - series: up{job="lattisign", instance="scaled-in"}
        values: 1 1 stale
      - series: up{job="lattisign-replicas", instance="vanished"}
        values: 1x4 stale
      - series: up{job="other", instance="not-ours"}
        values: 0x100
    alert_rule_test:
      - {eval_time: 4m, alertname: LattisignDown, exp_alerts: []}
      - eval_time: 10m
        alertname: LattisignDown
        exp_alerts:
          - exp_labels: {severity: critical, job: lattisign, instance: bad}
            exp_annotations:
              summary: lattisign cannot be scraped.
              runbook: docs/reference/runbook.md#lattisigndown
          - exp_labels: {severity: critical, job: lattisign-replicas}
            exp_annotations:
              summary: lattisign cannot be scraped.
              runbook: docs/reference/runbook.md#lattisigndown
      - eval_time: 90m
        alertname: LattisignDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: lattisign cannot be scraped.
              runbook: docs/reference/runbook.md#lattisigndown

  - name: LattisignNotReady
    interval: 1m
    input_series:
      - series: lattisign_ready{job="lattisign", instance="bad"}
        values: 0x10
      - series: lattisign_ready{job="lattisign", instance="draining"}
        values: 1x4 0 stale
      - series: lattisign_ready{job="lattisign", instance="well"}
        values: 1x10
    alert_rule_test:
      - {eval_time: 1m, alertname: LattisignNotReady, exp_alerts: []}
      - eval_time: 5m
        alertname: LattisignNotReady
        exp_alerts:
          - exp_labels: {severity: critical, job: lattisign, instance: bad}
            exp_annotations:
              summary: bad runs, but is not ready.
              runbook: docs/reference/runbook.md#lattisignnotready

  - name: LattisignErrorRate
    interval: 1m
    input_series:
      - series: lattisign_request_duration_seconds_count{job="lattisign", instance="bad", code="OK"}
        values: 0+950x20
      - series: lattisign_request_duration_seconds_count{job="lattisign", instance="bad", code="UNAVAILABLE"}
        values: 0+50x20
      - series: lattisign_request_duration_seconds_count{job="lattisign", instance="rare", code="OK"}
        values: 0+1000x20
      - series: lattisign_request_duration_seconds_count{job="lattisign", instance="rare", code="INTERNAL"}
        values: 0+5x20
      - series: lattisign_request_duration_seconds_count{job="lattisign", instance="callers-fault", code="NOT_FOUND"}
        values: 0+1000x20
      - series: lattisign_request_duration_seconds_count{job="lattisign", instance="idle", code="INTERNAL"}
        values: 0x20
      - series: lattisign_request_duration_seconds_count{job="lattisign", instance="once", code="INTERNAL"}
        values: 0x8 1x12
    alert_rule_test:
      - {eval_time: 5m, alertname: LattisignErrorRate, exp_alerts: []}
      - eval_time: 15m
        alertname: LattisignErrorRate
        exp_alerts:
          - exp_labels: {severity: critical, job: lattisign, instance: bad}
            exp_annotations:
              summary: bad fails 5% of its calls.
              runbook: docs/reference/runbook.md#lattisignerrorrate

  - name: LattisignLatency
    interval: 1m
    input_series:
      - series: lattisign_request_duration_seconds_bucket{job="lattisign", instance="bad", operation="sign", code="OK", le="0.05"}
        values: 0+900x20
      - series: lattisign_request_duration_seconds_bucket{job="lattisign", instance="bad", operation="sign", code="OK", le="0.1"}
        values: 0+1000x20
      - series: lattisign_request_duration_seconds_bucket{job="lattisign", instance="bad", operation="sign", code="OK", le="+Inf"}
        values: 0+1000x20
      - series: lattisign_request_duration_seconds_count{job="lattisign", instance="bad", operation="sign", code="OK"}
        values: 0+1000x20
      - series: lattisign_request_duration_seconds_bucket{job="lattisign", instance="fast", operation="sign", code="OK", le="0.05"}
        values: 0+995x20
      - series: lattisign_request_duration_seconds_bucket{job="lattisign", instance="fast", operation="sign", code="OK", le="0.1"}
        values: 0+1000x20
      - series: lattisign_request_duration_seconds_bucket{job="lattisign", instance="fast", operation="sign", code="OK", le="+Inf"}
        values: 0+1000x20
      - series: lattisign_request_duration_seconds_count{job="lattisign", instance="fast", operation="sign", code="OK"}
        values: 0+1000x20
      - series: lattisign_request_duration_seconds_bucket{job="lattisign", instance="batches", operation="sign_batch", code="OK", le="0.05"}
        values: 0+0x20
      - series: lattisign_request_duration_seconds_bucket{job="lattisign", instance="batches", operation="sign_batch", code="OK", le="0.1"}
        values: 0+1000x20
      - series: lattisign_request_duration_seconds_bucket{job="lattisign", instance="batches", operation="sign_batch", code="OK", le="+Inf"}
        values: 0+1000x20
      - series: lattisign_request_duration_seconds_count{job="lattisign", instance="batches", operation="sign_batch", code="OK"}
        values: 0+1000x20
      - series: lattisign_request_duration_seconds_bucket{job="lattisign", instance="light", operation="sign", code="OK", le="0.05"}
        values: 0+0x20
      - series: lattisign_request_duration_seconds_bucket{job="lattisign", instance="light", operation="sign", code="OK", le="0.1"}
        values: 0+10x20
      - series: lattisign_request_duration_seconds_bucket{job="lattisign", instance="light", operation="sign", code="OK", le="+Inf"}
        values: 0+10x20
      - series: lattisign_request_duration_seconds_count{job="lattisign", instance="light", operation="sign", code="OK"}
        values: 0+10x20
    alert_rule_test:
      - {eval_time: 5m, alertname: LattisignLatency, exp_alerts: []}
      - eval_time: 15m
        alertname: LattisignLatency
        exp_alerts:
          - exp_labels: {severity: warning, job: lattisign, instance: bad}
            exp_annotations:
              summary: One call in 100 to bad takes over 50 ms.
              runbook: docs/reference/runbook.md#lattisignlatency

  - name: LattisignShedding
    interval: 1m
    input_series:
      - series: lattisign_requests_refused_total{job="lattisign", instance="bad", reason="overload"}
        values: 0+10x20
      - series: lattisign_requests_refused_total{job="lattisign", instance="burst", reason="overload"}
        values: 0x7 500x12
      - series: lattisign_requests_refused_total{job="lattisign", instance="limited", reason="rate"}
        values: 0+10x20
    alert_rule_test:
      - {eval_time: 3m, alertname: LattisignShedding, exp_alerts: []}
      - eval_time: 9m
        alertname: LattisignShedding
        exp_alerts:
          - exp_labels: {severity: warning, job: lattisign, instance: bad}
            exp_annotations:
              summary: bad keeps refusing work for lack of room.
              runbook: docs/reference/runbook.md#lattisignshedding

  - name: LattisignReplicaStale
    interval: 1m
    input_series:
      - series: lattisign_store_staleness_seconds{job="lattisign", instance="bad"}
        values: 0+60x5
      - series: lattisign_store_staleness_seconds{job="lattisign", instance="failover"}
        values: 0 0 40 0 0 0
      - series: lattisign_store_staleness_seconds{job="lattisign", instance="well"}
        values: 0.2x5
    alert_rule_test:
      - {eval_time: 1m, alertname: LattisignReplicaStale, exp_alerts: []}
      - eval_time: 2m
        alertname: LattisignReplicaStale
        exp_alerts:
          - exp_labels: {severity: critical, job: lattisign, instance: bad}
            exp_annotations:
              summary: bad cannot read its store.
              runbook: docs/reference/runbook.md#lattisignreplicastale

  - name: LattisignAuditLogFailing
    interval: 1m
    input_series:
      - series: lattisign_audit_failing{job="lattisign", instance="bad"}
        values: 0 0 1 1 0x10
      - series: lattisign_audit_failing{job="lattisign", instance="well"}
        values: 0x14
      - series: lattisign_audit_failing{job="lattisign", instance="bad-between-scrapes"}
        values: 0x14
      - series: lattisign_audit_failures_total{job="lattisign", instance="bad-between-scrapes"}
        values: 0 0 3x12
      - series: lattisign_audit_failures_total{job="lattisign", instance="well"}
        values: 0x14
    alert_rule_test:
      - {eval_time: 1m, alertname: LattisignAuditLogFailing, exp_alerts: []}
      - eval_time: 3m
        alertname: LattisignAuditLogFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: lattisign, instance: bad}
            exp_annotations:
              summary: bad cannot write its audit log, and so refuses to sign.
              runbook: docs/reference/runbook.md#lattisignauditlogfailing
          - exp_labels: {severity: critical, job: lattisign, instance: bad-between-scrapes}
            exp_annotations:
              summary: bad-between-scrapes cannot write its audit log, and so refuses to sign.
              runbook: docs/reference/runbook.md#lattisignauditlogfailing
      - {eval_time: 12m, alertname: LattisignAuditLogFailing, exp_alerts: []}

  - name: LattisignCertificateExpiring
    interval: 1m
    input_series:
      - series: lattisign_tls_certificate_expiry_timestamp_seconds{job="lattisign", instance="bad"}
        values: 1123200x20
      - series: lattisign_tls_certificate_expiry_timestamp_seconds{job="lattisign", instance="15-days"}
        values: 1296000x20
      - series: lattisign_tls_certificate_expiry_timestamp_seconds{job="lattisign", instance="no-tls"}
        values: 0x20
    alert_rule_test:
      - {eval_time: 5m, alertname: LattisignCertificateExpiring, exp_alerts: []}
      - eval_time: 15m
        alertname: LattisignCertificateExpiring
        exp_alerts:
          - exp_labels: {severity: warning, job: lattisign, instance: bad}
            exp_annotations:
              summary: The certificate of bad has under 14 days left.
              runbook: docs/reference/runbook.md#lattisigncertificateexpiring

  - name: LattisignAttemptsDrift
    interval: 1m
    input_series:
      - series: lattisign_expected_sign_attempts{job="lattisign", instance="bad", algorithm="ML-DSA-65"}
        values: 5x90
      - series: lattisign_sign_attempts_count{job="lattisign", instance="bad", algorithm="ML-DSA-65", mode="hedged"}
        values: 0+1000x90
      - series: lattisign_sign_attempts_sum{job="lattisign", instance="bad", algorithm="ML-DSA-65", mode="hedged"}
        values: 0+5500x90
      - series: lattisign_expected_sign_attempts{job="lattisign", instance="bad", algorithm="ML-DSA-87"}
        values: 4x90
      - series: lattisign_sign_attempts_count{job="lattisign", instance="bad", algorithm="ML-DSA-87", mode="hedged"}
        values: 0+100x90
      - series: lattisign_sign_attempts_sum{job="lattisign", instance="bad", algorithm="ML-DSA-87", mode="hedged"}
        values: 0+200x90
      - series: lattisign_expected_sign_attempts{job="lattisign", instance="bad", algorithm="ML-DSA-44"}
        values: 4.36x90
      - series: lattisign_sign_attempts_count{job="lattisign", instance="bad", algorithm="ML-DSA-44", mode="hedged"}
        values: 0+1000x90
      - series: lattisign_sign_attempts_sum{job="lattisign", instance="bad", algorithm="ML-DSA-44", mode="hedged"}
        values: 0+4360x90
      - series: lattisign_expected_sign_attempts{job="lattisign", instance="within-5-percent", algorithm="ML-DSA-65"}
        values: 5x90
      - series: lattisign_sign_attempts_count{job="lattisign", instance="within-5-percent", algorithm="ML-DSA-65", mode="hedged"}
        values: 0+10000x90
      - series: lattisign_sign_attempts_sum{job="lattisign", instance="within-5-percent", algorithm="ML-DSA-65", mode="hedged"}
        values: 0+52000x90
      - series: lattisign_expected_sign_attempts{job="lattisign", instance="deterministic", algorithm="ML-DSA-65"}
        values: 5x90
      - series: lattisign_sign_attempts_count{job="lattisign", instance="deterministic", algorithm="ML-DSA-65", mode="deterministic"}
        values: 0+1000x90
      - series: lattisign_sign_attempts_sum{job="lattisign", instance="deterministic", algorithm="ML-DSA-65", mode="deterministic"}
        values: 0+1000x90
      - series: lattisign_expected_sign_attempts{job="lattisign", instance="light", algorithm="ML-DSA-65"}
        values: 5x90
      - series: lattisign_sign_attempts_count{job="lattisign", instance="light", algorithm="ML-DSA-65", mode="hedged"}
        values: 0+10x90
      - series: lattisign_sign_attempts_sum{job="lattisign", instance="light", algorithm="ML-DSA-65", mode="hedged"}
        values: 0+200x90
      - series: lattisign_expected_sign_attempts{job="lattisign", instance="within-chance", algorithm="ML-DSA-65"}
        values: 5x90
      - series: lattisign_sign_attempts_count{job="lattisign", instance="within-chance", algorithm="ML-DSA-65", mode="hedged"}
        values: 0+20x90
      - series: lattisign_sign_attempts_sum{job="lattisign", instance="within-chance", algorithm="ML-DSA-65", mode="hedged"}
        values: 0+110x90
      - series: lattisign_expected_sign_attempts{job="lattisign", instance="idle", algorithm="ML-DSA-65"}
        values: 5x90
      - series: lattisign_sign_attempts_count{job="lattisign", instance="idle", algorithm="ML-DSA-65", mode="hedged"}
        values: 0+0x90
      - series: lattisign_sign_attempts_sum{job="lattisign", instance="idle", algorithm="ML-DSA-65", mode="hedged"}
        values: 0+0x90
    alert_rule_test:
      - {eval_time: 10m, alertname: LattisignAttemptsDrift, exp_alerts: []}
      - eval_time: 90m
        alertname: LattisignAttemptsDrift
        exp_alerts:
          - exp_labels: {severity: critical, job: lattisign, instance: bad, algorithm: ML-DSA-65, mode: hedged}
            exp_annotations:
              summary: ML-DSA-65 on bad is 10% off its expected attempts.
              runbook: docs/reference/runbook.md#lattisignattemptsdrift
          - exp_labels: {severity: critical, job: lattisign, instance: bad, algorithm: ML-DSA-87, mode: hedged}
            exp_annotations:
              summary: ML-DSA-87 on bad is 50% off its expected attempts.
              runbook: docs/reference/runbook.md#lattisignattemptsdrift

  - name: LattisignSignatureFault
    interval: 1m
    input_series:
      - series: lattisign_signature_faults_total{job="lattisign", instance="bad"}
        values: 0 0 1x5
      - series: lattisign_signature_faults_total{job="lattisign", instance="well"}
        values: 0x7
    alert_rule_test:
      - {eval_time: 1m, alertname: LattisignSignatureFault, exp_alerts: []}
      - eval_time: 5m
        alertname: LattisignSignatureFault
        exp_alerts:
          - exp_labels: {severity: critical, job: lattisign, instance: bad}
            exp_annotations:
              summary: bad made a signature that does not verify.
              runbook: docs/reference/runbook.md#lattisignsignaturefault

  - name: LattisignWorkerPanic
    interval: 1m
    input_series:
      - series: lattisign_worker_panics_total{job="lattisign", instance="bad"}
        values: 0 0 1x70
      - series: lattisign_worker_panics_total{job="lattisign", instance="restarted"}
        values: 3 3 0x70
      - series: lattisign_worker_panics_total{job="lattisign", instance="well"}
        values: 0x72
    alert_rule_test:
      - {eval_time: 1m, alertname: LattisignWorkerPanic, exp_alerts: []}
      - eval_time: 5m
        alertname: LattisignWorkerPanic
        exp_alerts:
          - exp_labels: {severity: warning, job: lattisign, instance: bad}
            exp_annotations:
              summary: A worker of bad panicked, and failed the requests that it held.
              runbook: docs/reference/runbook.md#lattisignworkerpanic
      - {eval_time: 70m, alertname: LattisignWorkerPanic, exp_alerts: []}

  - name: LattisignRowRefused
    interval: 1m
    input_series:
      - series: lattisign_store_rows_refused_total{job="lattisign", instance="bad"}
        values: 0 0 1x5
      - series: lattisign_store_rows_refused_total{job="lattisign", instance="well"}
        values: 0x7
    alert_rule_test:
      - {eval_time: 1m, alertname: LattisignRowRefused, exp_alerts: []}
      - eval_time: 5m
        alertname: LattisignRowRefused
        exp_alerts:
          - exp_labels: {severity: critical, job: lattisign, instance: bad}
            exp_annotations:
              summary: bad found a damaged or altered row in its store.
              runbook: docs/reference/runbook.md#lattisignrowrefused

  - name: LattisignStoreRolledBack
    interval: 1m
    input_series:
      - series: lattisign_store_rows_rolled_back{job="lattisign", instance="bad"}
        values: 0 0 2x3 0x2
      - series: lattisign_store_rows_rolled_back{job="lattisign", instance="well"}
        values: 0x8
    alert_rule_test:
      - {eval_time: 1m, alertname: LattisignStoreRolledBack, exp_alerts: []}
      - eval_time: 3m
        alertname: LattisignStoreRolledBack
        exp_alerts:
          - exp_labels: {severity: critical, job: lattisign, instance: bad}
            exp_annotations:
              summary: bad holds changes that its store has lost. Do not restart it.
              runbook: docs/reference/runbook.md#lattisignstorerolledback
      - {eval_time: 8m, alertname: LattisignStoreRolledBack, exp_alerts: []}

  - name: LattisignRotationOverdue
    interval: 1m
    input_series:
      - series: lattisign_rotations_overdue{job="lattisign", instance="bad"}
        values: 1x20 0x5
    alert_rule_test:
      - {eval_time: 10m, alertname: LattisignRotationOverdue, exp_alerts: []}
      - eval_time: 20m
        alertname: LattisignRotationOverdue
        exp_alerts:
          - exp_labels: {severity: warning, job: lattisign}
            exp_annotations:
              summary: A scheduled rotation has not happened.
              runbook: docs/reference/runbook.md#lattisignrotationoverdue
      - {eval_time: 25m, alertname: LattisignRotationOverdue, exp_alerts: []}
