# The daemons. Each has its own volume, and holds the workspaces that `placement` gives it.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: tensord
spec:
  replicas: 3 # each needs its Service in replicas.yaml
  serviceName: tensord-pods
  podManagementPolicy: Parallel # no replica waits for another to start
  selector:
    matchLabels: {app.kubernetes.io/name: tensord}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tensord}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # or the Service `tensord` would set TENSORD_PORT=tcp://...
      terminationGracePeriodSeconds: 35 # draining takes up to 25
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: tensord}
      containers:
        - name: tensord
          image: tensord
          imagePullPolicy: IfNotPresent
          env:
            - {name: TENSORD_HOST, value: 0.0.0.0}
            - {name: TENSORD_DATA_DIR, value: /data/store} # the volume's root has lost+found
            - {name: TENSORD_TOKENS_FILE, value: /etc/tensord/tokens}
            - {name: TENSORD_LOG_FORMAT, value: json}
          ports:
            - {name: http, containerPort: 8470}
          # The daemon takes its workers and its memory limit from these.
          resources:
            requests: {cpu: "2", memory: 4Gi}
            limits: {cpu: "2", memory: 4Gi}
          # Start-up reads and checks the whole store, and gets ten minutes for it.
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            failureThreshold: 600
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tokens, mountPath: /etc/tensord, readOnly: true}
      volumes:
        - name: tokens
          secret: {secretName: tensord-tokens, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi} # the store fits in memory, and a write needs room for two copies
---
apiVersion: v1
kind: Service
metadata:
  name: tensord-pods
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: tensord}
  ports:
    - {name: http, port: 8470}
