# A Deployment's pod may be evicted, so nothing but gpunode's own checks keeps it running.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: training
spec:
  selector:
    matchLabels:
      app: training
  template:
    metadata:
      labels:
        app: training
    spec:
      containers:
      - name: training
        image: training
        resources:
          limits:
            nvidia.com/gpu: 1
