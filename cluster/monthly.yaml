# Starts rayjob.yaml anew on the 8th of each month. First:
#   kubectl create configmap plyscore-job --from-file=cluster/rayjob.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: plyscore-monthly
spec:
  schedule: 0 3 8 * *
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          serviceAccountName: plyscore-monthly
          restartPolicy: OnFailure
          securityContext: {runAsNonRoot: true, runAsUser: 1000}
          containers:
            - name: start
              image: registry.k8s.io/kubectl:v1.33.0
              args: [replace, --force, --filename=/job/rayjob.yaml]
              volumeMounts: [{name: job, mountPath: /job}]
          volumes:
            - name: job
              configMap: {name: plyscore-job}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plyscore-monthly
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plyscore-monthly
rules:
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [create, delete, get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: plyscore-monthly
subjects:
  - {kind: ServiceAccount, name: plyscore-monthly}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: plyscore-monthly}
