# A fixed address for each replica. A pod's own address can pass to another replica while the proxy
# still remembers it. A replica that is draining stays reachable, since it still answers for its jobs.
---
apiVersion: v1
kind: Service
metadata:
  name: tensord-0
spec:
  selector: {statefulset.kubernetes.io/pod-name: tensord-0}
  publishNotReadyAddresses: true
  ports: [{name: http, port: 8470}]
---
apiVersion: v1
kind: Service
metadata:
  name: tensord-1
spec:
  selector: {statefulset.kubernetes.io/pod-name: tensord-1}
  publishNotReadyAddresses: true
  ports: [{name: http, port: 8470}]
---
apiVersion: v1
kind: Service
metadata:
  name: tensord-2
spec:
  selector: {statefulset.kubernetes.io/pod-name: tensord-2}
  publishNotReadyAddresses: true
  ports: [{name: http, port: 8470}]
