apiVersion: v1
kind: Service
metadata:
  name: optfleet-broker
spec:
  selector:
    app.kubernetes.io/component: broker
  ports:
    - name: fleet
      port: 7455
      targetPort: fleet
    - name: http
      port: 7456
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: optfleet-broker
spec:
  # Two brokers behind one Service would split the fleet.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/component: broker
  template:
    metadata:
      labels:
        app.kubernetes.io/component: broker
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "7456"
    spec:
      containers:
        - name: broker
          image: optfleet
          args: [broker, "--bind=tcp://0.0.0.0:7455", "--http=0.0.0.0:7456", --logging]
          env:
            - name: OPTFLEET_KEYS
              value: /keys/broker.key
          ports:
            - name: fleet
              containerPort: 7455
            - name: http
              containerPort: 7456
          livenessProbe:
            httpGet:
              path: /health
              port: http
            timeoutSeconds: 5
          # Not /ready: that waits for workers, which can join only a ready pod.
          readinessProbe:
            httpGet:
              path: /health
              port: http
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: "1"
              memory: 2Gi
            limits:
              cpu: "2"
              memory: 2Gi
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
              - key: broker.key
                path: broker.key
