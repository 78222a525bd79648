# The namespace for cells, and the least that an account needs to use it. Keep nothing else in this namespace: whoever
# can make a pod in it can read its secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: fumehood-cells
  labels:
    pod-security.kubernetes.io/enforce: baseline
---
# A review that runs outside the cluster can use a token of this account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fumehood
  namespace: default
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fumehood
  namespace: fumehood-cells
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete] # `list` finds the pods of a killed review
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create] # an exec over a WebSocket is both
  - apiGroups: [""]
    resources: [events]
    verbs: [list] # why a pod does not start
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fumehood
  namespace: fumehood-cells
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: fumehood
subjects:
  - kind: ServiceAccount
    name: fumehood
    namespace: default
---
# The most cells at once. Reviews wait for their turn. That of a pull request needs two, so allow more cells than reviews.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: cells
  namespace: fumehood-cells
spec:
  hard:
    pods: "20"
---
# The hands leave the pod's network by themselves. Where the network plug-in enforces this, it is a second wall.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nothing
  namespace: fumehood-cells
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
