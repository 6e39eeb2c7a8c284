# Storage credentials come from the role, and only Ray's own pods reach Ray's ports.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plyscore
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::ACCOUNT:role/plyscore-worker
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: plyscore
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/part-of: plyscore}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/part-of: plyscore}
    - ports: [{port: 8265}] # the job API, for the submitter and the operator
      from:
        - podSelector:
            matchLabels: {batch.kubernetes.io/job-name: plyscore}
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: operator-namespace}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
