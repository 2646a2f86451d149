apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: optfleet-logger
spec:
  replicas: 1
  serviceName: optfleet-logger
  selector:
    matchLabels:
      app.kubernetes.io/component: logger
  volumeClaimTemplates:
    - metadata:
        name: log
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 20Gi
  template:
    metadata:
      labels:
        app.kubernetes.io/component: logger
    spec:
      containers:
        - name: logger
          image: optfleet
          args: [logger, --db=/log/run.db]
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
              cpu: 500m
              memory: 1Gi
            limits:
              cpu: "1"
              memory: 1Gi
          volumeMounts:
            - name: keys
              mountPath: /keys
              readOnly: true
            - name: log
              mountPath: /log
      volumes:
        - name: keys
          secret:
            secretName: optfleet-keys
            defaultMode: 0440
            items:
              - key: peer.key
                path: peer.key
