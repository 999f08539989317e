# A pod that signs with no stored secret. It needs ../workload-identity. See docs/reference/access.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: build
resources:
  - pod.yaml
images:
  - name: lattisign
    newName: lattisign
    newTag: 0.1.0
