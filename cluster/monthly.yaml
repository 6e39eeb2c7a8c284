# On the 8th, scores last month's dump with Lichess's own analysis and adds a calibration from it,
# as docs/calibrating.md does. Stockfish is not run, so one pod is enough and KubeRay is not needed.
# Replace everything in CAPITALS, and apply access.yaml first.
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
      backoffLimit: 3 # each try goes on from the last
      podFailurePolicy: # another try cannot mend a wrong call or too much drift
        rules:
          - action: FailJob
            onExitCodes: {operator: In, values: [2, 3]}
      template:
        metadata:
          labels: {app.kubernetes.io/part-of: plyscore}
        spec:
          serviceAccountName: plyscore
          restartPolicy: Never # so a failed pod is kept, with its log
          securityContext:
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: calibrate
              image: REGISTRY/plyscore:cpu
              command: [sh, -ec]
              args:
                - |
                  month=$(date -u -d "$(date -u +%Y-%m-01) -1 day" +%Y-%m)
                  scored=s3://BUCKET/months/$month
                  plyscore score s3://BUCKET/dumps/$month.pgn.zst --out $scored --engine embedded
                  plyscore calibrate $scored --population $scored --most-drift 50 \
                    --out s3://BUCKET/calibration
              resources:
                requests: {cpu: "30", memory: 100Gi, ephemeral-storage: 150Gi}
                limits: {cpu: "30", memory: 100Gi}
              volumeMounts: [{name: object-store, mountPath: /dev/shm}]
          volumes:
            - name: object-store
              emptyDir: {medium: Memory}
