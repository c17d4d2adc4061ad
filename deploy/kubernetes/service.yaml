# Headless: the name resolves to every pod, and clients send their streams to each in turn.
apiVersion: v1
kind: Service
metadata:
  name: shutterline
spec:
  clusterIP: None
  selector: {app: shutterline}
  ports:
    - {name: grpc, port: 50051, appProtocol: kubernetes.io/h2c}
