# kubectl create secret generic shutterline --from-literal=token=...
# On CPUs, use the cpu image and remove the GPU.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shutterline
spec:
  selector:
    matchLabels: {app: shutterline}
  strategy:
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}  # a surge would wait for a spare GPU
  template:
    metadata:
      labels: {app: shutterline}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35  # the pause below, then the server's drain_s
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: shutterline:cuda  # your registry's copy of it
          env:
            - name: SHUTTERLINE_TOKEN
              valueFrom:
                secretKeyRef: {name: shutterline, key: token}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          resources:
            requests: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
            limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
          startupProbe:
            grpc: {port: 50051}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            grpc: {port: 50051, service: shutterline.v1.Shutterline}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc: {port: 50051}
            periodSeconds: 15
            timeoutSeconds: 10
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}  # until the Service no longer lists this pod
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /home/shutterline}
      volumes:
        - name: home
          emptyDir: {}
