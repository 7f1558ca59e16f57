# The replicas of ../kubernetes as a Deployment with no disk, for signals that a broker keeps.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../kubernetes]
configMapGenerator:
  - name: gw
    behavior: replace
    files: [gw.yaml]
patches:
  - target: {kind: StatefulSet}
    options: {allowKindChange: true}
    patch: |
      - {op: replace, path: /kind, value: Deployment}
      - {op: remove, path: /spec/serviceName}
      - {op: remove, path: /spec/podManagementPolicy}
      - {op: remove, path: /spec/volumeClaimTemplates}
      - {op: test, path: /spec/template/spec/containers/0/volumeMounts/1/name, value: state}
      # The state folder is then read-only, so a route that would store signals stops the rollout.
      - {op: replace, path: /spec/template/spec/containers/0/volumeMounts/1, value: {name: state, mountPath: /var/lib/gw, readOnly: true}}
      - {op: add, path: /spec/template/spec/volumes/-, value: {name: state, emptyDir: {}}}
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/scaleTargetRef/kind, value: Deployment}
