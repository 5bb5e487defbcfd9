# Runs two servers that share a PostgreSQL database, which you provide. docs/operations.md says how
# to create the secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: warpwatch-server
spec:
  replicas: 2
  selector:
    matchLabels: { app: warpwatch-server }
  template:
    metadata:
      labels: { app: warpwatch-server }
    spec:
      automountServiceAccountToken: false
      containers:
        - name: server
          image: warpwatch-server:0.2.0
          args: [--listen, "0.0.0.0:7447", --certificate, /tls/certificate.pem, --key, /tls/key.pem]
          env:
            - name: WARPWATCH_DATABASE
              valueFrom:
                secretKeyRef: { name: warpwatch-server, key: database }
            - name: WARPWATCH_URL
              value: https://farm.example.org:7448
          ports:
            - { name: grpc, containerPort: 7447 }
            - { name: web, containerPort: 7448 }
          readinessProbe:
            httpGet: { path: /healthz, port: web, scheme: HTTPS }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        - name: tls
          secret: { secretName: warpwatch-server }
---
apiVersion: v1
kind: Service
metadata:
  name: warpwatch
spec:
  selector: { app: warpwatch-server }
  ports:
    - { name: grpc, port: 7447 }
    - { name: web, port: 7448 }
