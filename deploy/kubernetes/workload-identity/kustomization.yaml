# Lets pods sign with their service account's token. See docs/reference/access.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: deployment.yaml
  - target: {kind: NetworkPolicy, name: lattisign}
    # The API server, or a managed cluster's public issuer.
    patch: |
      - op: add
        path: /spec/egress/-
        value:
          ports: [{port: 443}, {port: 6443}]
