apiVersion: apps/v1
kind: Deployment
metadata:
  name: lattisign
spec:
  template:
    spec:
      containers:
        - name: lattisign
          env:
            # `url` is the issuer in `kubectl get --raw /.well-known/openid-configuration`.
            # A public issuer, as on EKS, GKE and AKS, takes its URL alone.
            - name: LATTISIGN_OIDC_ISSUER
              value: >-
                {url = "https://kubernetes.default.svc.cluster.local",
                ca_cert = "/etc/lattisign/cluster/ca.crt",
                token_file = "/etc/lattisign/cluster/token"}
          volumeMounts:
            - {name: cluster, mountPath: /etc/lattisign/cluster, readOnly: true}
      volumes:
        # Every service account may read the issuer's keys, so this one needs no role.
        - name: cluster
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
