# Stands in for one of NVIDIA's operands: it runs where its label is true, and holds the GPUs.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: dcgm
spec:
  selector:
    matchLabels:
      app: dcgm
  template:
    metadata:
      labels:
        app: dcgm
      annotations:
        lab.gpunode.dev/opens: gpus
        lab.gpunode.dev/ignore-termination: "true"
    spec:
      nodeSelector:
        nvidia.com/gpu.deploy.dcgm: "true"
      containers:
      - name: dcgm
        image: dcgm
