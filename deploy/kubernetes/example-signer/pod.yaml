apiVersion: v1
kind: Namespace
metadata:
  name: build
  labels:
    # The server's network policy admits namespaces with this label.
    lattisign-client: "true"
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: builder
automountServiceAccountToken: false
---
apiVersion: v1
kind: Pod
metadata:
  name: signer
spec:
  serviceAccountName: builder
  restartPolicy: Never
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    fsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: sign
      image: lattisign
      # A real job would sign what it has built.
      args: [sign, /usr/local/bin/lattisign, --key, default, --out, /work/lattisign.sig]
      env:
        - {name: LATTISIGN_SERVER, value: "https://lattisign.lattisign.svc:7420"}
        - {name: LATTISIGN_CA_CERT, value: /var/run/lattisign/tls.crt}
        - {name: LATTISIGN_TOKEN_FILE, value: /var/run/lattisign/token}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: identity, mountPath: /var/run/lattisign, readOnly: true}
        - {name: work, mountPath: /work}
  volumes:
    - name: identity
      projected:
        sources:
          # The kubelet renews the file before the token expires.
          - serviceAccountToken: {path: token, audience: lattisign, expirationSeconds: 600}
          - configMap: {name: lattisign-ca}
    - {name: work, emptyDir: {}}
