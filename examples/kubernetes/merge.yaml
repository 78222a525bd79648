# Puts the shards of fleet.yaml together, in the folder `RUN/all` of their volume. The Job fails unless every target has passed.
apiVersion: batch/v1
kind: Job
metadata:
  name: fumehood-merge
  namespace: default
spec:
  backoffLimit: 0
  template:
    spec:
      automountServiceAccountToken: false
      restartPolicy: Never
      containers:
        - name: merge
          image: registry.example.test/fumehood/default:0.1.0
          command: [sh, -c, 'cd "/results/$RUN" && exec /usr/local/libexec/init fleet --merge shard-* --out all']
          env:
            - { name: RUN, valueFrom: { configMapKeyRef: { name: fumehood-fleet, key: run } } }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: results, mountPath: /results }
      volumes:
        - { name: results, persistentVolumeClaim: { claimName: fumehood-results } }
