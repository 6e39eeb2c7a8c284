# Scores every file in the input folder that is not yet scored, with Stockfish.
# That takes 17,000 core-hours for a Lichess month, so try the command with --dry-run first.
# Replace everything in CAPITALS, and apply access.yaml first. It needs KubeRay 1.6 or later.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: plyscore
spec:
  entrypoint: plyscore score s3://BUCKET/dumps --out s3://BUCKET/scored --address auto
  backoffLimit: 3 # each try goes on from the last
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: 2.61.0
    enableInTreeAutoscaling: true
    authOptions:
      mode: token # the operator keeps a random one in a Secret
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams:
        num-cpus: "0" # so it gets no work
      template:
        metadata: &labels
          labels: {app.kubernetes.io/part-of: plyscore}
        spec:
          serviceAccountName: plyscore
          securityContext: &unprivileged
            runAsNonRoot: true
            runAsUser: 1000
            seccompProfile: {type: RuntimeDefault}
          nodeSelector: {karpenter.sh/capacity-type: on-demand}
          containers:
            - name: ray-head
              image: REGISTRY/plyscore:cpu
              resources:
                requests: {cpu: "4", memory: 16Gi}
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: cpu
        minReplicas: 0
        maxReplicas: 32
        rayStartParams: {}
        template:
          metadata: *labels
          spec:
            serviceAccountName: plyscore
            securityContext: *unprivileged
            nodeSelector: {karpenter.sh/capacity-type: spot}
            containers:
              - name: ray-worker
                image: REGISTRY/plyscore:cpu
                resources:
                  requests: {cpu: "30", memory: 60Gi}
                  limits: {cpu: "30", memory: 60Gi}
      - groupName: gpu # --device cuda starts it; its CPUs work too, and are bought once `cpu` is full
        minReplicas: 0
        maxReplicas: 2
        rayStartParams: {}
        template:
          metadata: *labels
          spec:
            serviceAccountName: plyscore
            securityContext: *unprivileged
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: REGISTRY/plyscore:cuda
                resources:
                  requests: {cpu: "7", memory: 24Gi, nvidia.com/gpu: "1"}
                  limits: {cpu: "7", memory: 24Gi, nvidia.com/gpu: "1"}
