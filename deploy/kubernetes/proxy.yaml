# HAProxy, and the Service that clients use. The proxies hold no state, so any of them will do.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tensord-proxy
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0} # a bad `placement` leaves the old proxies serving
  selector:
    matchLabels: {app.kubernetes.io/name: tensord-proxy}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tensord-proxy}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 340 # the image's stop signal lets requests finish
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: haproxy
          image: haproxy
          command: [sh, /etc/proxy/start.sh]
          env:
            - {name: LISTEN, value: ":8470"}
            - {name: REPLICA_ADDRESS, value: "tensord-%d:8470"}
            - {name: TOKENS_FILE, value: /etc/tensord/tokens}
            - {name: PLACEMENT_FILE, value: /etc/proxy/placement}
            - {name: RUN_DIR, value: /run/proxy}
          ports:
            - {name: http, containerPort: 8470}
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {cpu: "2", memory: 512Mi}
          readinessProbe:
            httpGet: {path: /proxy/healthz, port: http}
            periodSeconds: 2
          livenessProbe:
            httpGet: {path: /proxy/healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]} # until the Service sends no more connections here
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/proxy, readOnly: true}
            - {name: tokens, mountPath: /etc/tensord, readOnly: true}
            - {name: run, mountPath: /run/proxy}
      volumes:
        - name: config
          configMap: {name: tensord-proxy}
        - name: tokens
          secret: {secretName: tensord-tokens, defaultMode: 0440}
        - name: run
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: tensord
spec:
  selector: {app.kubernetes.io/name: tensord-proxy}
  ports:
    - {name: http, port: 8470}
