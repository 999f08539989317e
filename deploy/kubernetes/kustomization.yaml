# Replicas with a PostgreSQL of their own. Run ./make-secrets.sh first, and name your image below.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: lattisign
resources:
  - namespace.yaml
  - base
  - postgres
# To let pods sign with their service account's token, add workload-identity here.
components: []
images:
  - name: lattisign
    newName: lattisign
    newTag: 0.1.0
secretGenerator:
  - name: lattisign-keys
    files: [secrets/master.key, secrets/admin.token]
  - name: lattisign-tls
    type: kubernetes.io/tls
    files: [secrets/tls.crt, secrets/tls.key]
  - name: lattisign-database
    envs: [secrets/database.env]
generatorOptions:
  # Running replicas take up a changed certificate or master key from their files.
  disableNameSuffixHash: true
