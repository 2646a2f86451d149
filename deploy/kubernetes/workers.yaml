apiVersion: apps/v1
kind: Deployment
metadata:
  name: optfleet-worker
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/component: worker
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: worker
          image: optfleet
          # The number of jobs, and the memory of each, follow the limits below.
          args: [worker, --drain-timeout=20s]
          env:
            - name: OPTFLEET_BROKER
              value: tcp://optfleet-broker:7455
            - name: OPTFLEET_KEYS
              value: /keys/peer.key
          # Ready means that the broker is in reach and takes this key. It rejoins a lost broker
          # by itself, so a liveness probe would only restart a pod that is sound.
          readinessProbe:
            exec:
              command: [optfleet, status, --patience=5s]
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests:
              cpu: "2"
              memory: 4Gi
            limits:
              cpu: "2"
              memory: 4Gi
          volumeMounts:
            - name: keys
              mountPath: /keys
              readOnly: true
      volumes:
        - name: keys
          secret:
            secretName: optfleet-keys
            defaultMode: 0440
            items:
              - key: peer.key
                path: peer.key
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: optfleet-worker
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: optfleet-worker
  minReplicas: 1
  maxReplicas: 32
  # Low, since workers idle while a trainer updates its policy.
  metrics:
    - type: Resource
      resource:
        name: cpu
        target:
          type: Utilization
          averageUtilization: 60
