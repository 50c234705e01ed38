apiVersion: apps/v1
kind: Deployment
metadata:
  name: tagreplay-bridge
spec:
  replicas: 1
  strategy: {type: Recreate}  # a second writer would be refused
  selector:
    matchLabels: {app: tagreplay, role: bridge}
  template:
    metadata:
      labels: {app: tagreplay, role: bridge}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would set variables that start with TAGREPLAY_
      terminationGracePeriodSeconds: 120
      securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
      containers:
        - name: bridge
          image: tagreplay
          imagePullPolicy: IfNotPresent
          args: [bridge, --host=0.0.0.0, --port=8000]
          envFrom:
            - configMapRef: {name: tagreplay}
            - secretRef: {name: tagreplay}
          ports:
            - {name: http, containerPort: 8000}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            initialDelaySeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
