# Needs the Secret optfleet-keys; see docs/deploy.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - broker.yaml
  - logger.yaml
  - workers.yaml
labels:
  - pairs:
      app.kubernetes.io/name: optfleet
    includeSelectors: true
images:
  - name: optfleet
    newTag: local
patches:
  - path: every-pod.yaml
    target:
      kind: Deployment|StatefulSet
