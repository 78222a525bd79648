# A fleet in four shards, as an Indexed Job. Apply cells.yaml first, and give the list and the policy to the cluster:
#
#   kubectl create configmap fumehood-fleet --from-file=vendors.txt --from-file=policy.toml --from-literal="run=$(date +%F)"
#
# The policy needs `kubernetes.namespace = "fumehood-cells"`. When the Job is complete, apply merge.yaml.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: fumehood-results
  namespace: default
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 20Gi
---
apiVersion: batch/v1
kind: Job
metadata:
  name: fumehood-fleet
  namespace: default
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 2
  podReplacementPolicy: Failed # a shard's folder serves one process at a time
  template:
    spec:
      serviceAccountName: fumehood
      restartPolicy: Never
      containers:
        - name: shard
          image: &image registry.example.test/fumehood/default:0.1.0 # from `fumehood image build --hands`
          # Exit codes 1 and 3 are verdicts, and no reason to run a shard again. One that is run again goes on where it was.
          command: [sh, -c, '/usr/local/libexec/init fleet /fleet/vendors.txt; case $? in 0 | 1 | 3) ;; *) exit 1 ;; esac']
          env:
            - name: INDEX
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - { name: RUN, valueFrom: { configMapKeyRef: { name: fumehood-fleet, key: run } } }
            - { name: FUMEHOOD_SHARD, value: $(INDEX)/4 }
            - { name: FUMEHOOD_OUT, value: /results/$(RUN)/shard-$(INDEX) }
            - { name: FUMEHOOD_POLICY, value: /fleet/policy.toml }
            - { name: FUMEHOOD_BACKEND, value: kubernetes }
            - { name: FUMEHOOD_IMAGE, value: *image }
            - { name: FUMEHOOD_REVIEWS, value: "4" }
            - { name: XDG_CACHE_HOME, value: /tmp/cache }
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: fleet, mountPath: /fleet, readOnly: true }
            - { name: results, mountPath: /results }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: fleet, configMap: { name: fumehood-fleet } }
        - { name: results, persistentVolumeClaim: { claimName: fumehood-results } }
        - { name: tmp, emptyDir: {} }
