# Three daemons behind HAProxy. Write the file `tokens` here, then `kubectl apply -k`.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: tensord

resources:
  - namespace.yaml
  - daemons.yaml
  - replicas.yaml
  - proxy.yaml

images:
  - name: tensord
    newName: tensord # your registry's name for it
  - name: haproxy
    newTag: "2.6"

# Generated names carry a hash of the contents, so a change restarts the pods that read it.
secretGenerator:
  - name: tensord-tokens
    files: [tokens]
configMapGenerator:
  - name: tensord-proxy
    files: [placement, proxy/haproxy.cfg, proxy/start.sh]
