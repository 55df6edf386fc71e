# Untested: this has never been applied. Only its flags are checked. It serves a bundle from a volume.
#
#   dtf-compile train.mlir --entry=predict --restore=log -o model.dtfb      # onto the volume
#
# Any pod that reaches the service can call the model, in plain text. Put a NetworkPolicy or an
# ingress with TLS in front, or mount a certificate and pass --client-tls.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dtf-serve
spec:
  replicas: 2
  selector:
    matchLabels: {app: dtf-serve}
  template:
    metadata:
      labels: {app: dtf-serve}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8000"}
    spec:
      # Enough for the pause below, a request's timeout, and its reply.
      terminationGracePeriodSeconds: 45
      containers:
        - name: server
          image: dtf
          command: [dtf-serve]
          args:
            - /models/model.dtfb
            - --name=model
            - --http=0.0.0.0:8000
            - --grpc=0.0.0.0:8001
            - --plain-clients
            - --timeout=30
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 2
          lifecycle:
            # The service stops sending requests only a little after the pod is told to end.
            preStop:
              exec: {command: [sleep, "5"]}
          # The server takes its threads and its memory limit from these.
          resources:
            limits: {cpu: "2", memory: 4Gi}
          securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false}
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            # For the server's own copy of the model.
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: dtf-models}
        - name: scratch
          emptyDir: {}
---
apiVersion: v1
kind: Service
metadata:
  name: dtf-serve
spec:
  selector: {app: dtf-serve}
  ports:
    - {name: http, port: 8000}
    - {name: grpc, port: 8001, appProtocol: kubernetes.io/h2c}
