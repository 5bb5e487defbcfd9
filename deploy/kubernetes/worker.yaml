# Runs a worker on each node labelled warpwatch=worker, with one GPU from NVIDIA's device plugin.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: warpwatch-worker
spec:
  selector:
    matchLabels: { app: warpwatch-worker }
  template:
    metadata:
      labels: { app: warpwatch-worker }
    spec:
      automountServiceAccountToken: false
      nodeSelector: { warpwatch: worker }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
      # The worker finishes its tasks before it exits.
      terminationGracePeriodSeconds: 2100
      containers:
        - name: worker
          image: warpwatch-worker:0.2.0
          args: [--name, $(NODE), --build-slots, "4", --max-memory, 12G]
          env:
            - name: NODE
              valueFrom:
                fieldRef: { fieldPath: spec.nodeName }
            - name: WARPWATCH_SERVER
              value: https://warpwatch:7447
            - name: WARPWATCH_TOKEN
              valueFrom:
                secretKeyRef: { name: warpwatch-worker, key: token }
          resources:
            requests: { cpu: "4", memory: 16Gi }
            limits: { nvidia.com/gpu: 1, memory: 16Gi }
          # The default profiles forbid creating the namespaces that each task's sandbox needs.
          securityContext:
            seccompProfile: { type: Unconfined }
            appArmorProfile: { type: Unconfined }
          volumeMounts:
            - { name: work, mountPath: /var/lib/warpwatch-worker/work }
      volumes:
        - name: work
          emptyDir: { sizeLimit: 250Gi }
