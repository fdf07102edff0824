# Written by `make chart` from the code. The templates fill in __ACCELERATORS__ and __EXEMPT__.
defaults:
  accelerators: [nvidia.com/gpu, nvidia.com/gpu.shared, nvidia.com/mig-*, amd.com/gpu, amd.com/*_nps*, habana.ai/gaudi, huawei.com/Ascend*,
    huawei.com/npu, huawei.com/npu-core]
  exemptNamespaces: [kube-system, gpu-operator, nvidia-gpu-operator, nvidia-device-plugin]
clusterRules:
- apiGroups: ['']
  resources: [limitranges, namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [controllerrevisions, daemonsets, deployments, replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [cronjobs, jobs]
  verbs: [list, watch]
- apiGroups: [batch.volcano.sh]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [list, watch]
- apiGroups: [kubeflow.org]
  resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
  verbs: [list, watch]
- apiGroups: [leaderworkerset.x-k8s.io]
  resources: [leaderworkersets]
  verbs: [list, watch]
- apiGroups: [node.k8s.io]
  resources: [runtimeclasses]
  verbs: [list, watch]
- apiGroups: [nodeinfo.volcano.sh]
  resources: [numatopologies]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [ray.io]
  resources: [rayclusters, rayjobs, rayservices]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceclaims, resourceclaimtemplates, resourceslices]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [scheduling.volcano.sh]
  resources: [podgroups, queues]
  verbs: [list, watch]
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [list, watch]
- apiGroups: [topology.node.k8s.io]
  resources: [noderesourcetopologies]
  verbs: [list, watch]
- apiGroups: [trainer.kubeflow.org]
  resources: [clustertrainingruntimes, trainingruntimes, trainjobs]
  verbs: [list, watch]
- apiGroups: ['']
  resources: [configmaps]
  resourceNames: [basic-tor-node-cm]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets, deployments, replicasets, statefulsets]
  verbs: [get]
- apiGroups: [batch]
  resources: [cronjobs]
  verbs: [get]
- apiGroups: [leaderworkerset.x-k8s.io]
  resources: [leaderworkersets]
  verbs: [get]
- apiGroups: [ray.io]
  resources: [rayjobs, rayservices]
  verbs: [get]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims, resourceclaimtemplates]
  verbs: [get]
- apiGroups: [scheduling.volcano.sh]
  resources: [podgroups]
  verbs: [get]
- apiGroups: [scheduling.x-k8s.io]
  resources: [podgroups]
  verbs: [get]
- apiGroups: [trainer.kubeflow.org]
  resources: [clustertrainingruntimes, trainingruntimes, trainjobs]
  verbs: [get]
- apiGroups: ['']
  resources: [pods]
  verbs: [get, patch]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, patch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get, patch]
- apiGroups: [batch.volcano.sh]
  resources: [jobs]
  verbs: [get, patch]
- apiGroups: [jobset.x-k8s.io]
  resources: [jobsets]
  verbs: [get, patch]
- apiGroups: [kubeflow.org]
  resources: [jaxjobs, mpijobs, paddlejobs, pytorchjobs, tfjobs, xgboostjobs]
  verbs: [get, patch]
- apiGroups: [ray.io]
  resources: [rayclusters]
  verbs: [get, patch]
- apiGroups: ['']
  resources: [pods]
  verbs: [delete]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [create, delete]
- apiGroups: [ray.io]
  resources: [rayjobs]
  verbs: [patch]
- apiGroups: [trainer.kubeflow.org]
  resources: [trainjobs]
  verbs: [patch]
- apiGroups: ['']
  resources: [events, pods/eviction]
  verbs: [create]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
  resourceNames: [gpuwarden]
  verbs: [get, patch]
configurations:
  mutate:
    kind: MutatingWebhookConfiguration
    webhook:
      name: mutate.gpuwarden.io
      admissionReviewVersions: [v1]
      sideEffects: NoneOnDryRun
      timeoutSeconds: 15
      reinvocationPolicy: IfNeeded
      rules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
        scope: Namespaced
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [jobs]
        scope: Namespaced
      - apiGroups: [batch.volcano.sh]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [jobs]
        scope: Namespaced
      - apiGroups: [jobset.x-k8s.io]
        apiVersions: [v1alpha2]
        operations: [CREATE, UPDATE]
        resources: [jobsets]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [tfjobs]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pytorchjobs]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [jaxjobs]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [paddlejobs]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [xgboostjobs]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v2beta1]
        operations: [CREATE, UPDATE]
        resources: [mpijobs]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [mpijobs]
        scope: Namespaced
      - apiGroups: [ray.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [rayclusters]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [controllerrevisions]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [deployments]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [replicasets]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [statefulsets]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [daemonsets]
        scope: Namespaced
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [cronjobs]
        scope: Namespaced
      - apiGroups: [trainer.kubeflow.org]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [trainjobs]
        scope: Namespaced
      - apiGroups: [ray.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [rayjobs]
        scope: Namespaced
      - apiGroups: [ray.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [rayservices]
        scope: Namespaced
      - apiGroups: [leaderworkerset.x-k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [leaderworkersets]
        scope: Namespaced
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [__EXEMPT__]
      matchConditions:
      - name: governed
        expression: |-
          !(object.apiVersion == 'v1') && (object.apiVersion + '/' + object.kind == 'apps/v1/ControllerRevision' || object.apiVersion + '/' + object.kind in ['apps/v1/Deployment', 'apps/v1/ReplicaSet', 'apps/v1/StatefulSet', 'apps/v1/DaemonSet', 'batch/v1/CronJob', 'trainer.kubeflow.org/v1alpha1/TrainJob', 'ray.io/v1/RayJob', 'ray.io/v1/RayService', 'leaderworkerset.x-k8s.io/v1/LeaderWorkerSet']) ||
          (request.operation == 'CREATE' && (object.?metadata.?labels[?'gpuwarden.io/pod-set'].hasValue() ||
          object.?metadata.?annotations[?'gpuwarden.io/stamp'].hasValue() ||
          object.apiVersion in ['v1', 'batch/v1'] &&
          [(object.kind == 'Job' ? object.spec.?template.?spec : object.?spec).?containers[?0].?resources.?limits.orValue({})].exists(m, size(m) <= 6 &&
            m.exists(r, r.matches('^(__ACCELERATORS__)$') && string(m[r]) != '0')) ||
          request.?dryRun.orValue(false) && object.?metadata.?annotations[?'gpuwarden.io/ask'].hasValue()) ||
          (request.?subResource.orValue('') == 'ephemeralcontainers' ? [object.spec.?ephemeralContainers.orValue([])].exists(cs, size(cs) > 3000 ||
            cs.map(c, 300 + 40 * size(c.?env.orValue([]))).sum() > 900000 || cs.exists(c, c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES' && (has(e.valueFrom) || !(e.?value.orValue('') in ['', 'void', 'none']))))) :
          !(request.operation == 'CREATE' || request.?subResource.orValue('') == 'resize' || object.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') + '/' + object.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('') + '/' + object.?metadata.?annotations[?'volcano.sh/queue-name'].orValue('') != oldObject.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') + '/' + oldObject.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('') + '/' + oldObject.?metadata.?annotations[?'volcano.sh/queue-name'].orValue('')) ||
          !(request.operation == 'CREATE') && oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != '' ||
          [[dyn(object)] + (object.apiVersion == 'v1' ? [] : (object.apiVersion + '/' + object.kind in ['v1/Pod'] ? dyn([object]) :
          object.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? dyn([object.spec.template]) :
          object.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? dyn(object.?spec.?tasks.orValue([]).map(t, t.?template.orValue({}))) :
          object.apiVersion + '/' + object.kind in ['jobset.x-k8s.io/v1alpha2/JobSet'] ? dyn(object.?spec.?replicatedJobs.orValue([]).map(j, j.?template.?spec.?template.orValue({}))) :
          object.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob', 'kubeflow.org/v1/PyTorchJob', 'kubeflow.org/v1/JAXJob', 'kubeflow.org/v1/PaddleJob', 'kubeflow.org/v1/XGBoostJob', 'kubeflow.org/v2beta1/MPIJob', 'kubeflow.org/v1/MPIJob'] ? dyn(object.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({}).map(r, object.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})[r][?'template'].orValue({}))) :
          dyn([object.?spec.?headGroupSpec.?template.orValue({})] + object.?spec.?workerGroupSpecs.orValue([]).map(g, g.?template.orValue({})))))].exists(ts,
            size(ts) > 1000 ||
            ts.map(t, [t.?spec.?containers.orValue([]), t.?spec.?initContainers.orValue([])].filter(cs, cs != null).map(cs, size(cs)).sum()).sum() > 3000 ||
            ts.map(t, 600 + [t.?spec.?overhead.orValue({})].map(m, (size(m) - ('cpu' in m ? 1 : 0) - ('memory' in m ? 1 : 0)) * (8 * size('^(__ACCELERATORS__)$') + 100))[0] +
              [t.?metadata.?labels.orValue({}), t.?metadata.?annotations.orValue({})].map(m,
                size(m) <= 32 ? 45 * size(m) : 0).sum() +
              [t.?spec.?containers.orValue([]), t.?spec.?initContainers.orValue([])].filter(cs, cs != null).map(cs, cs.map(c, 300 + 40 * size(c.?env.orValue([])) +
                [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].map(m, (size(m) - ('cpu' in m ? 1 : 0) - ('memory' in m ? 1 : 0)) * (8 * size('^(__ACCELERATORS__)$') + 100)).sum()).sum()).sum()).sum() > 900000 ||
            ts.exists(t,
              [t.?metadata.?labels.orValue({}), t.?metadata.?annotations.orValue({})].exists(m,
                'gpuwarden.io/stamp' in m ||
                'gpuwarden.io/pod-set' in m ||
                'kueue.x-k8s.io/queue-name' in m ||
                'kueue.x-k8s.io/pod-group-name' in m ||
                'kueue.x-k8s.io/podset-required-topology' in m ||
                'kueue.x-k8s.io/podset-preferred-topology' in m ||
                'kueue.x-k8s.io/podset-unconstrained-topology' in m ||
                'kueue.x-k8s.io/podset-slice-required-topology' in m ||
                'kueue.x-k8s.io/podset-slice-size' in m ||
                'kueue.x-k8s.io/podset-slice-required-topology-constraints' in m ||
                'kueue.x-k8s.io/podset-group-name' in m ||
                'volcano.sh/network-topology-mode' in m ||
                'volcano.sh/network-topology-highest-tier' in m ||
                !(m[?'scheduling.volcano.sh/queue-name'].orValue('') in ['', 'default']) ||
                !(m[?'volcano.sh/queue-name'].orValue('') in ['', 'default']) ||
                !(m[?'volcano.sh/numa-topology-policy'].orValue('') in ['', 'none']) ||
                size(m) <= 32 && m.exists(k, k.startsWith('kueue.x-k8s.io/podset-'))) ||
              size(t.?spec.?resourceClaims.orValue([])) > 0 ||
              [t.?spec.?overhead.orValue({})].exists(m, m.exists(r, !(r in ['cpu', 'memory']) && (r.matches('^(__ACCELERATORS__)$') || r.startsWith('deviceclass.resource.kubernetes.io/')) && string(m[r]) != '0')) ||
              [t.?spec.?containers.orValue([]), t.?spec.?initContainers.orValue([])].filter(cs, cs != null).exists(cs,
                cs.exists(c, [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(m,
                  m.exists(r, !(r in ['cpu', 'memory']) && (r.matches('^(__ACCELERATORS__)$') || r.startsWith('deviceclass.resource.kubernetes.io/')) && string(m[r]) != '0'))) ||
                cs.exists(c, c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES' && (has(e.valueFrom) || !(e.?value.orValue('') in ['', 'void', 'none'])))))) ||
            !(object.apiVersion == 'v1') && (object.apiVersion + '/' + object.kind in ['v1/Pod', 'batch/v1/Job', 'ray.io/v1/RayCluster'] ? (false) :
          object.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? (object.?spec.?networkTopology.hasValue() || object.?spec.?tasks.orValue([]).exists(t, !(t.?topologyPolicy.orValue('') in ['', 'none']) || t.?partitionPolicy.?networkTopology.hasValue()) || !(object[?'spec'][?'queue'].orValue('') in ['', 'default'])) :
          object.apiVersion + '/' + object.kind in ['jobset.x-k8s.io/v1alpha2/JobSet'] ? (object.?spec.?replicatedJobs.orValue([]).exists(j, j.?template.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue())) :
          (false || !(object[?'spec'][?'runPolicy'][?'schedulingPolicy'][?'queue'].orValue('') in ['', 'default']))))))
      - name: changed
        expression: |-
          request.operation == 'CREATE' || !(object.apiVersion == 'v1') && (object.apiVersion + '/' + object.kind == 'apps/v1/ControllerRevision' || object.apiVersion + '/' + object.kind in ['apps/v1/Deployment', 'apps/v1/ReplicaSet', 'apps/v1/StatefulSet', 'apps/v1/DaemonSet', 'batch/v1/CronJob', 'trainer.kubeflow.org/v1alpha1/TrainJob', 'ray.io/v1/RayJob', 'ray.io/v1/RayService', 'leaderworkerset.x-k8s.io/v1/LeaderWorkerSet']) || request.?subResource.orValue('') != '' || object.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') + '/' + object.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('') + '/' + object.?metadata.?annotations[?'volcano.sh/queue-name'].orValue('') != oldObject.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') + '/' + oldObject.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('') + '/' + oldObject.?metadata.?annotations[?'volcano.sh/queue-name'].orValue('') ||
          object.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') || oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != '' &&
          ((object.apiVersion + '/' + object.kind in ['v1/Pod'] ? (object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'gpuwarden.io/admission') != oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'gpuwarden.io/admission')) :
          object.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? (object.spec.?parallelism.orValue(1) > oldObject.spec.?parallelism.orValue(1) || object.spec.?completions.orValue(0) > oldObject.spec.?completions.orValue(0) || oldObject[?'spec'][?'suspend'].orValue(false) && !object[?'spec'][?'suspend'].orValue(false)) :
          object.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? (object.?spec.?tasks.orValue([]).exists(t, !oldObject.?spec.?tasks.orValue([]).exists(o, o.?name.orValue('') == t.?name.orValue('') && o.?replicas.orValue(0) >= t.?replicas.orValue(0)))) :
          object.apiVersion + '/' + object.kind in ['jobset.x-k8s.io/v1alpha2/JobSet'] ? (object.?spec.?replicatedJobs.orValue([]).map(j, [j.?replicas.orValue(1), j.?template.?spec.?parallelism.orValue(1), j.?template.?spec.?completions.orValue(0)]) != oldObject.?spec.?replicatedJobs.orValue([]).map(j, [j.?replicas.orValue(1), j.?template.?spec.?parallelism.orValue(1), j.?template.?spec.?completions.orValue(0)]) || oldObject[?'spec'][?'suspend'].orValue(false) && !object[?'spec'][?'suspend'].orValue(false)) :
          object.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob', 'kubeflow.org/v1/PyTorchJob', 'kubeflow.org/v1/JAXJob', 'kubeflow.org/v1/PaddleJob', 'kubeflow.org/v1/XGBoostJob'] ? (object.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({}).exists(r, !(r in oldObject.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})) || object.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})[r][?'replicas'].orValue(1) > oldObject.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})[r][?'replicas'].orValue(1)) || oldObject[?'spec'][?'runPolicy'][?'suspend'].orValue(false) && !object[?'spec'][?'runPolicy'][?'suspend'].orValue(false)) :
          object.apiVersion + '/' + object.kind in ['kubeflow.org/v2beta1/MPIJob', 'kubeflow.org/v1/MPIJob'] ? (object.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({}).exists(r, !(r in oldObject.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})) || object.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})[r][?'replicas'].orValue(r == 'Worker' ? 0 : 1) > oldObject.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})[r][?'replicas'].orValue(r == 'Worker' ? 0 : 1)) || oldObject[?'spec'][?'runPolicy'][?'suspend'].orValue(false) && !object[?'spec'][?'runPolicy'][?'suspend'].orValue(false)) :
          (size(object.?spec.?workerGroupSpecs.orValue([])) > size(oldObject.?spec.?workerGroupSpecs.orValue([])) || oldObject[?'spec'][?'suspend'].orValue(false) && !object[?'spec'][?'suspend'].orValue(false))) ||
          [[oldObject, object].map(u, (object.apiVersion + '/' + object.kind in ['v1/Pod'] ? dyn([u]) :
          object.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? dyn([u.spec.template]) :
          object.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? dyn(u.?spec.?tasks.orValue([]).map(t, t.?template.orValue({}))) :
          object.apiVersion + '/' + object.kind in ['jobset.x-k8s.io/v1alpha2/JobSet'] ? dyn(u.?spec.?replicatedJobs.orValue([]).map(j, j.?template.?spec.?template.orValue({}))) :
          object.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob', 'kubeflow.org/v1/PyTorchJob', 'kubeflow.org/v1/JAXJob', 'kubeflow.org/v1/PaddleJob', 'kubeflow.org/v1/XGBoostJob', 'kubeflow.org/v2beta1/MPIJob', 'kubeflow.org/v1/MPIJob'] ? dyn(u.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({}).map(r, u.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})[r][?'template'].orValue({}))) :
          dyn([u.?spec.?headGroupSpec.?template.orValue({})] + u.?spec.?workerGroupSpecs.orValue([]).map(g, g.?template.orValue({})))).map(t, [dyn(t.?metadata.?labels[?'gpuwarden.io/pod-set'].orValue('')), dyn(t.?metadata.?annotations[?'volcano.sh/numa-topology-policy'].orValue('')), dyn(t.?metadata.?annotations[?'gpuwarden.io/cuda-version'].orValue('')), dyn(t.?metadata.?annotations[?'gpuwarden.io/cuda-ptx'].orValue('')), dyn(t.?metadata.?annotations[?'gpuwarden.io/min-gpu-memory'].orValue('')), dyn(t.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('')), dyn(t.?spec.?nodeSelector.orValue({})), dyn(t.?spec.?tolerations.orValue([])), dyn(t.?spec.?affinity.orValue({})), dyn(t.?spec.?schedulerName.orValue('')), dyn(t.?spec.?runtimeClassName.orValue(''))]))].exists(both, both[0].exists(before, !(before in both[1]))) || object.?metadata.?annotations[?'scheduling.volcano.sh/group-min-member'].orValue('') != oldObject.?metadata.?annotations[?'scheduling.volcano.sh/group-min-member'].orValue('') || (object.apiVersion + '/' + object.kind in ['v1/Pod', 'batch/v1/Job', 'jobset.x-k8s.io/v1alpha2/JobSet', 'ray.io/v1/RayCluster'] ? false :
          object.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? object[?'spec'][?'queue'].orValue('') != oldObject[?'spec'][?'queue'].orValue('') :
          object[?'spec'][?'runPolicy'][?'schedulingPolicy'][?'queue'].orValue('') != oldObject[?'spec'][?'runPolicy'][?'schedulingPolicy'][?'queue'].orValue('')))
      - name: gang
        expression: |-
          object.apiVersion == 'v1' || !(object.apiVersion + '/' + object.kind == 'apps/v1/ControllerRevision') || object.?metadata.?labels[?'gpuwarden.io/gang'].hasValue() && (request.operation == 'CREATE' ||
          object.?metadata.?labels[?'gpuwarden.io/gang'].hasValue() != oldObject.?metadata.?labels[?'gpuwarden.io/gang'].hasValue() || object.?metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false)) != oldObject.?metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false)) || object.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') || object[?'metadata'][?'annotations'][?'gpuwarden.io/suspended'].orValue('') != oldObject[?'metadata'][?'annotations'][?'gpuwarden.io/suspended'].orValue(''))
      - name: controller
        expression: |-
          object.apiVersion == 'v1' || !(object.apiVersion + '/' + object.kind in ['apps/v1/Deployment', 'apps/v1/ReplicaSet', 'apps/v1/StatefulSet', 'apps/v1/DaemonSet', 'batch/v1/CronJob', 'trainer.kubeflow.org/v1alpha1/TrainJob', 'ray.io/v1/RayJob', 'ray.io/v1/RayService', 'leaderworkerset.x-k8s.io/v1/LeaderWorkerSet']) || !(request.userInfo.?username.orValue('') == 'system:kube-controller-manager' || request.userInfo.?username.orValue('').startsWith('system:serviceaccount:kube-system:') && request.userInfo.?username.orValue('').endsWith('-controller')) && (
          (request.operation == 'CREATE' ? object.?metadata.?annotations[?'gpuwarden.io/submitter'].orValue('') != '' : object.?metadata.?annotations[?'gpuwarden.io/submitter'].orValue('') != oldObject.?metadata.?annotations[?'gpuwarden.io/submitter'].orValue('')) ||
          (request.operation == 'CREATE' || object.kind in ['LeaderWorkerSet', 'RayService'] && object.?spec.?leaderWorkerTemplate.?size.orValue(1) != oldObject.?spec.?leaderWorkerTemplate.?size.orValue(1) ||
          (oldObject.?metadata.?annotations[?'gpuwarden.io/submitter'].orValue('') == '' || object.kind in ['LeaderWorkerSet', 'RayService']) && [[oldObject, object].map(u, (object.apiVersion + '/' + object.kind in ['apps/v1/Deployment', 'apps/v1/ReplicaSet', 'apps/v1/StatefulSet', 'apps/v1/DaemonSet'] ? dyn([u.spec.template]) :
          object.apiVersion + '/' + object.kind in ['batch/v1/CronJob'] ? dyn([dyn(u.spec.jobTemplate), dyn(u.spec.jobTemplate.spec.template)]) :
          object.apiVersion + '/' + object.kind in ['trainer.kubeflow.org/v1alpha1/TrainJob'] ? dyn([]) :
          object.apiVersion + '/' + object.kind in ['ray.io/v1/RayJob'] ? dyn([u.?spec.?rayClusterSpec.?headGroupSpec.?template.orValue({})] + u.?spec.?rayClusterSpec.?workerGroupSpecs.orValue([]).map(g, g.?template.orValue({}))) :
          object.apiVersion + '/' + object.kind in ['ray.io/v1/RayService'] ? dyn([u.?spec.?rayClusterConfig.?headGroupSpec.?template.orValue({})] + u.?spec.?rayClusterConfig.?workerGroupSpecs.orValue([]).map(g, g.?template.orValue({}))) :
          dyn(['leaderTemplate', 'workerTemplate'].map(k, u.?spec.?leaderWorkerTemplate[?k].orValue({})))))].exists(both, both[0] != both[1])) &&
          [[dyn(object)] + (object.apiVersion + '/' + object.kind in ['apps/v1/Deployment', 'apps/v1/ReplicaSet', 'apps/v1/StatefulSet', 'apps/v1/DaemonSet'] ? dyn([object.spec.template]) :
          object.apiVersion + '/' + object.kind in ['batch/v1/CronJob'] ? dyn([dyn(object.spec.jobTemplate), dyn(object.spec.jobTemplate.spec.template)]) :
          object.apiVersion + '/' + object.kind in ['trainer.kubeflow.org/v1alpha1/TrainJob'] ? dyn([]) :
          object.apiVersion + '/' + object.kind in ['ray.io/v1/RayJob'] ? dyn([object.?spec.?rayClusterSpec.?headGroupSpec.?template.orValue({})] + object.?spec.?rayClusterSpec.?workerGroupSpecs.orValue([]).map(g, g.?template.orValue({}))) :
          object.apiVersion + '/' + object.kind in ['ray.io/v1/RayService'] ? dyn([object.?spec.?rayClusterConfig.?headGroupSpec.?template.orValue({})] + object.?spec.?rayClusterConfig.?workerGroupSpecs.orValue([]).map(g, g.?template.orValue({}))) :
          dyn(['leaderTemplate', 'workerTemplate'].map(k, object.?spec.?leaderWorkerTemplate[?k].orValue({}))))].exists(ts,
            size(ts) > 1000 ||
            ts.map(t, [t.?spec.?containers.orValue([]), t.?spec.?initContainers.orValue([])].filter(cs, cs != null).map(cs, size(cs)).sum()).sum() > 3000 ||
            ts.map(t, 600 + [t.?spec.?overhead.orValue({})].map(m, (size(m) - ('cpu' in m ? 1 : 0) - ('memory' in m ? 1 : 0)) * (8 * size('^(__ACCELERATORS__)$') + 100))[0] +
              [t.?metadata.?labels.orValue({}), t.?metadata.?annotations.orValue({})].map(m,
                size(m) <= 32 ? 45 * size(m) : 0).sum() +
              [t.?spec.?containers.orValue([]), t.?spec.?initContainers.orValue([])].filter(cs, cs != null).map(cs, cs.map(c, 300 + 40 * size(c.?env.orValue([])) +
                [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].map(m, (size(m) - ('cpu' in m ? 1 : 0) - ('memory' in m ? 1 : 0)) * (8 * size('^(__ACCELERATORS__)$') + 100)).sum()).sum()).sum()).sum() > 900000 ||
            ts.exists(t,
              [t.?metadata.?labels.orValue({}), t.?metadata.?annotations.orValue({})].exists(m,
                'gpuwarden.io/stamp' in m ||
                'gpuwarden.io/pod-set' in m ||
                'kueue.x-k8s.io/queue-name' in m ||
                'kueue.x-k8s.io/pod-group-name' in m ||
                'kueue.x-k8s.io/podset-required-topology' in m ||
                'kueue.x-k8s.io/podset-preferred-topology' in m ||
                'kueue.x-k8s.io/podset-unconstrained-topology' in m ||
                'kueue.x-k8s.io/podset-slice-required-topology' in m ||
                'kueue.x-k8s.io/podset-slice-size' in m ||
                'kueue.x-k8s.io/podset-slice-required-topology-constraints' in m ||
                'kueue.x-k8s.io/podset-group-name' in m ||
                'volcano.sh/network-topology-mode' in m ||
                'volcano.sh/network-topology-highest-tier' in m ||
                !(m[?'scheduling.volcano.sh/queue-name'].orValue('') in ['', 'default']) ||
                !(m[?'volcano.sh/queue-name'].orValue('') in ['', 'default']) ||
                !(m[?'volcano.sh/numa-topology-policy'].orValue('') in ['', 'none']) ||
                size(m) <= 32 && m.exists(k, k.startsWith('kueue.x-k8s.io/podset-'))) ||
              size(t.?spec.?resourceClaims.orValue([])) > 0 ||
              [t.?spec.?overhead.orValue({})].exists(m, m.exists(r, !(r in ['cpu', 'memory']) && (r.matches('^(__ACCELERATORS__)$') || r.startsWith('deviceclass.resource.kubernetes.io/')) && string(m[r]) != '0')) ||
              [t.?spec.?containers.orValue([]), t.?spec.?initContainers.orValue([])].filter(cs, cs != null).exists(cs,
                cs.exists(c, [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(m,
                  m.exists(r, !(r in ['cpu', 'memory']) && (r.matches('^(__ACCELERATORS__)$') || r.startsWith('deviceclass.resource.kubernetes.io/')) && string(m[r]) != '0'))) ||
                cs.exists(c, c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES' && (has(e.valueFrom) || !(e.?value.orValue('') in ['', 'void', 'none'])))))) ||
            object.kind == 'TrainJob'))
  validate:
    kind: ValidatingWebhookConfiguration
    webhook:
      name: validate.gpuwarden.io
      admissionReviewVersions: [v1]
      sideEffects: NoneOnDryRun
      timeoutSeconds: 15
      rules:
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pods]
        scope: Namespaced
      - apiGroups: [batch]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [jobs]
        scope: Namespaced
      - apiGroups: [batch.volcano.sh]
        apiVersions: [v1alpha1]
        operations: [CREATE, UPDATE]
        resources: [jobs]
        scope: Namespaced
      - apiGroups: [jobset.x-k8s.io]
        apiVersions: [v1alpha2]
        operations: [CREATE, UPDATE]
        resources: [jobsets]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [tfjobs]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [pytorchjobs]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [jaxjobs]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [paddlejobs]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [xgboostjobs]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v2beta1]
        operations: [CREATE, UPDATE]
        resources: [mpijobs]
        scope: Namespaced
      - apiGroups: [kubeflow.org]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [mpijobs]
        scope: Namespaced
      - apiGroups: [ray.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [rayclusters]
        scope: Namespaced
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [controllerrevisions]
        scope: Namespaced
      - apiGroups: ['']
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/resize, pods/ephemeralcontainers]
        scope: Namespaced
      namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [__EXEMPT__]
      matchConditions:
      - name: governed
        expression: |-
          !(object.apiVersion == 'v1') && (object.apiVersion + '/' + object.kind == 'apps/v1/ControllerRevision' || object.apiVersion + '/' + object.kind == 'resource.k8s.io/v1/ResourceClaim') ||
          (request.operation == 'CREATE' && (object.?metadata.?labels[?'gpuwarden.io/pod-set'].hasValue() ||
          object.?metadata.?annotations[?'gpuwarden.io/stamp'].hasValue() ||
          object.apiVersion in ['v1', 'batch/v1'] &&
          [(object.kind == 'Job' ? object.spec.?template.?spec : object.?spec).?containers[?0].?resources.?limits.orValue({})].exists(m, size(m) <= 6 &&
            m.exists(r, r.matches('^(__ACCELERATORS__)$') && string(m[r]) != '0'))) ||
          (request.?subResource.orValue('') == 'ephemeralcontainers' ? [object.spec.?ephemeralContainers.orValue([])].exists(cs, size(cs) > 3000 ||
            cs.map(c, 300 + 40 * size(c.?env.orValue([]))).sum() > 900000 || cs.exists(c, c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES' && (has(e.valueFrom) || !(e.?value.orValue('') in ['', 'void', 'none']))))) :
          !(request.operation == 'CREATE' || request.?subResource.orValue('') == 'resize' || object.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') + '/' + object.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('') + '/' + object.?metadata.?annotations[?'volcano.sh/queue-name'].orValue('') != oldObject.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') + '/' + oldObject.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('') + '/' + oldObject.?metadata.?annotations[?'volcano.sh/queue-name'].orValue('')) ||
          !(request.operation == 'CREATE') && oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != '' ||
          [[dyn(object)] + (object.apiVersion == 'v1' ? [] : (object.apiVersion + '/' + object.kind in ['v1/Pod'] ? dyn([object]) :
          object.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? dyn([object.spec.template]) :
          object.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? dyn(object.?spec.?tasks.orValue([]).map(t, t.?template.orValue({}))) :
          object.apiVersion + '/' + object.kind in ['jobset.x-k8s.io/v1alpha2/JobSet'] ? dyn(object.?spec.?replicatedJobs.orValue([]).map(j, j.?template.?spec.?template.orValue({}))) :
          object.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob', 'kubeflow.org/v1/PyTorchJob', 'kubeflow.org/v1/JAXJob', 'kubeflow.org/v1/PaddleJob', 'kubeflow.org/v1/XGBoostJob', 'kubeflow.org/v2beta1/MPIJob', 'kubeflow.org/v1/MPIJob'] ? dyn(object.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({}).map(r, object.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})[r][?'template'].orValue({}))) :
          dyn([object.?spec.?headGroupSpec.?template.orValue({})] + object.?spec.?workerGroupSpecs.orValue([]).map(g, g.?template.orValue({})))))].exists(ts,
            size(ts) > 1000 ||
            ts.map(t, [t.?spec.?containers.orValue([]), t.?spec.?initContainers.orValue([])].filter(cs, cs != null).map(cs, size(cs)).sum()).sum() > 3000 ||
            ts.map(t, 600 + [t.?spec.?overhead.orValue({})].map(m, (size(m) - ('cpu' in m ? 1 : 0) - ('memory' in m ? 1 : 0)) * (8 * size('^(__ACCELERATORS__)$') + 100))[0] +
              [t.?metadata.?labels.orValue({}), t.?metadata.?annotations.orValue({})].map(m,
                size(m) <= 32 ? 45 * size(m) : 0).sum() +
              [t.?spec.?containers.orValue([]), t.?spec.?initContainers.orValue([])].filter(cs, cs != null).map(cs, cs.map(c, 300 + 40 * size(c.?env.orValue([])) +
                [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].map(m, (size(m) - ('cpu' in m ? 1 : 0) - ('memory' in m ? 1 : 0)) * (8 * size('^(__ACCELERATORS__)$') + 100)).sum()).sum()).sum()).sum() > 900000 ||
            ts.exists(t,
              [t.?metadata.?labels.orValue({}), t.?metadata.?annotations.orValue({})].exists(m,
                'gpuwarden.io/stamp' in m ||
                'gpuwarden.io/pod-set' in m ||
                'kueue.x-k8s.io/queue-name' in m ||
                'kueue.x-k8s.io/pod-group-name' in m ||
                'kueue.x-k8s.io/podset-required-topology' in m ||
                'kueue.x-k8s.io/podset-preferred-topology' in m ||
                'kueue.x-k8s.io/podset-unconstrained-topology' in m ||
                'kueue.x-k8s.io/podset-slice-required-topology' in m ||
                'kueue.x-k8s.io/podset-slice-size' in m ||
                'kueue.x-k8s.io/podset-slice-required-topology-constraints' in m ||
                'kueue.x-k8s.io/podset-group-name' in m ||
                'volcano.sh/network-topology-mode' in m ||
                'volcano.sh/network-topology-highest-tier' in m ||
                !(m[?'scheduling.volcano.sh/queue-name'].orValue('') in ['', 'default']) ||
                !(m[?'volcano.sh/queue-name'].orValue('') in ['', 'default']) ||
                !(m[?'volcano.sh/numa-topology-policy'].orValue('') in ['', 'none']) ||
                size(m) <= 32 && m.exists(k, k.startsWith('kueue.x-k8s.io/podset-'))) ||
              size(t.?spec.?resourceClaims.orValue([])) > 0 ||
              [t.?spec.?overhead.orValue({})].exists(m, m.exists(r, !(r in ['cpu', 'memory']) && (r.matches('^(__ACCELERATORS__)$') || r.startsWith('deviceclass.resource.kubernetes.io/')) && string(m[r]) != '0')) ||
              [t.?spec.?containers.orValue([]), t.?spec.?initContainers.orValue([])].filter(cs, cs != null).exists(cs,
                cs.exists(c, [c.?resources.?limits.orValue({}), c.?resources.?requests.orValue({})].exists(m,
                  m.exists(r, !(r in ['cpu', 'memory']) && (r.matches('^(__ACCELERATORS__)$') || r.startsWith('deviceclass.resource.kubernetes.io/')) && string(m[r]) != '0'))) ||
                cs.exists(c, c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES' && (has(e.valueFrom) || !(e.?value.orValue('') in ['', 'void', 'none'])))))) ||
            !(object.apiVersion == 'v1') && (object.apiVersion + '/' + object.kind in ['v1/Pod', 'batch/v1/Job', 'ray.io/v1/RayCluster'] ? (false) :
          object.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? (object.?spec.?networkTopology.hasValue() || object.?spec.?tasks.orValue([]).exists(t, !(t.?topologyPolicy.orValue('') in ['', 'none']) || t.?partitionPolicy.?networkTopology.hasValue()) || !(object[?'spec'][?'queue'].orValue('') in ['', 'default'])) :
          object.apiVersion + '/' + object.kind in ['jobset.x-k8s.io/v1alpha2/JobSet'] ? (object.?spec.?replicatedJobs.orValue([]).exists(j, j.?template.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].hasValue())) :
          (false || !(object[?'spec'][?'runPolicy'][?'schedulingPolicy'][?'queue'].orValue('') in ['', 'default']))))))
      - name: changed
        expression: |-
          request.operation == 'CREATE' || !(object.apiVersion == 'v1') && (object.apiVersion + '/' + object.kind == 'apps/v1/ControllerRevision' || object.apiVersion + '/' + object.kind == 'resource.k8s.io/v1/ResourceClaim') || request.?subResource.orValue('') != '' || object.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') + '/' + object.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('') + '/' + object.?metadata.?annotations[?'volcano.sh/queue-name'].orValue('') != oldObject.?metadata.?labels[?'kueue.x-k8s.io/queue-name'].orValue('') + '/' + oldObject.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('') + '/' + oldObject.?metadata.?annotations[?'volcano.sh/queue-name'].orValue('') ||
          object.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') || oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != '' &&
          ((object.apiVersion + '/' + object.kind in ['v1/Pod'] ? (object.spec.?schedulingGates.orValue([]).exists(g, g.name == 'gpuwarden.io/admission') != oldObject.spec.?schedulingGates.orValue([]).exists(g, g.name == 'gpuwarden.io/admission')) :
          object.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? (object.spec.?parallelism.orValue(1) > oldObject.spec.?parallelism.orValue(1) || object.spec.?completions.orValue(0) > oldObject.spec.?completions.orValue(0) || oldObject[?'spec'][?'suspend'].orValue(false) && !object[?'spec'][?'suspend'].orValue(false)) :
          object.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? (object.?spec.?tasks.orValue([]).exists(t, !oldObject.?spec.?tasks.orValue([]).exists(o, o.?name.orValue('') == t.?name.orValue('') && o.?replicas.orValue(0) >= t.?replicas.orValue(0)))) :
          object.apiVersion + '/' + object.kind in ['jobset.x-k8s.io/v1alpha2/JobSet'] ? (object.?spec.?replicatedJobs.orValue([]).map(j, [j.?replicas.orValue(1), j.?template.?spec.?parallelism.orValue(1), j.?template.?spec.?completions.orValue(0)]) != oldObject.?spec.?replicatedJobs.orValue([]).map(j, [j.?replicas.orValue(1), j.?template.?spec.?parallelism.orValue(1), j.?template.?spec.?completions.orValue(0)]) || oldObject[?'spec'][?'suspend'].orValue(false) && !object[?'spec'][?'suspend'].orValue(false)) :
          object.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob', 'kubeflow.org/v1/PyTorchJob', 'kubeflow.org/v1/JAXJob', 'kubeflow.org/v1/PaddleJob', 'kubeflow.org/v1/XGBoostJob'] ? (object.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({}).exists(r, !(r in oldObject.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})) || object.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})[r][?'replicas'].orValue(1) > oldObject.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})[r][?'replicas'].orValue(1)) || oldObject[?'spec'][?'runPolicy'][?'suspend'].orValue(false) && !object[?'spec'][?'runPolicy'][?'suspend'].orValue(false)) :
          object.apiVersion + '/' + object.kind in ['kubeflow.org/v2beta1/MPIJob', 'kubeflow.org/v1/MPIJob'] ? (object.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({}).exists(r, !(r in oldObject.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})) || object.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})[r][?'replicas'].orValue(r == 'Worker' ? 0 : 1) > oldObject.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})[r][?'replicas'].orValue(r == 'Worker' ? 0 : 1)) || oldObject[?'spec'][?'runPolicy'][?'suspend'].orValue(false) && !object[?'spec'][?'runPolicy'][?'suspend'].orValue(false)) :
          (size(object.?spec.?workerGroupSpecs.orValue([])) > size(oldObject.?spec.?workerGroupSpecs.orValue([])) || oldObject[?'spec'][?'suspend'].orValue(false) && !object[?'spec'][?'suspend'].orValue(false))) ||
          [[oldObject, object].map(u, (object.apiVersion + '/' + object.kind in ['v1/Pod'] ? dyn([u]) :
          object.apiVersion + '/' + object.kind in ['batch/v1/Job'] ? dyn([u.spec.template]) :
          object.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? dyn(u.?spec.?tasks.orValue([]).map(t, t.?template.orValue({}))) :
          object.apiVersion + '/' + object.kind in ['jobset.x-k8s.io/v1alpha2/JobSet'] ? dyn(u.?spec.?replicatedJobs.orValue([]).map(j, j.?template.?spec.?template.orValue({}))) :
          object.apiVersion + '/' + object.kind in ['kubeflow.org/v1/TFJob', 'kubeflow.org/v1/PyTorchJob', 'kubeflow.org/v1/JAXJob', 'kubeflow.org/v1/PaddleJob', 'kubeflow.org/v1/XGBoostJob', 'kubeflow.org/v2beta1/MPIJob', 'kubeflow.org/v1/MPIJob'] ? dyn(u.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({}).map(r, u.?spec[?{'TFJob': 'tfReplicaSpecs', 'PyTorchJob': 'pytorchReplicaSpecs', 'JAXJob': 'jaxReplicaSpecs', 'PaddleJob': 'paddleReplicaSpecs', 'XGBoostJob': 'xgbReplicaSpecs', 'MPIJob': 'mpiReplicaSpecs'}[object.kind]].orValue({})[r][?'template'].orValue({}))) :
          dyn([u.?spec.?headGroupSpec.?template.orValue({})] + u.?spec.?workerGroupSpecs.orValue([]).map(g, g.?template.orValue({})))).map(t, [dyn(t.?metadata.?labels[?'gpuwarden.io/pod-set'].orValue('')), dyn(t.?metadata.?annotations[?'volcano.sh/numa-topology-policy'].orValue('')), dyn(t.?metadata.?annotations[?'gpuwarden.io/cuda-version'].orValue('')), dyn(t.?metadata.?annotations[?'gpuwarden.io/cuda-ptx'].orValue('')), dyn(t.?metadata.?annotations[?'gpuwarden.io/min-gpu-memory'].orValue('')), dyn(t.?metadata.?annotations[?'scheduling.volcano.sh/queue-name'].orValue('')), dyn(t.?spec.?nodeSelector.orValue({})), dyn(t.?spec.?tolerations.orValue([])), dyn(t.?spec.?affinity.orValue({})), dyn(t.?spec.?schedulerName.orValue('')), dyn(t.?spec.?runtimeClassName.orValue(''))]))].exists(both, both[0].exists(before, !(before in both[1]))) || object.?metadata.?annotations[?'scheduling.volcano.sh/group-min-member'].orValue('') != oldObject.?metadata.?annotations[?'scheduling.volcano.sh/group-min-member'].orValue('') || (object.apiVersion + '/' + object.kind in ['v1/Pod', 'batch/v1/Job', 'jobset.x-k8s.io/v1alpha2/JobSet', 'ray.io/v1/RayCluster'] ? false :
          object.apiVersion + '/' + object.kind in ['batch.volcano.sh/v1alpha1/Job'] ? object[?'spec'][?'queue'].orValue('') != oldObject[?'spec'][?'queue'].orValue('') :
          object[?'spec'][?'runPolicy'][?'schedulingPolicy'][?'queue'].orValue('') != oldObject[?'spec'][?'runPolicy'][?'schedulingPolicy'][?'queue'].orValue('')))
      - name: gang
        expression: |-
          object.apiVersion == 'v1' || !(object.apiVersion + '/' + object.kind == 'apps/v1/ControllerRevision') || object.?metadata.?labels[?'gpuwarden.io/gang'].hasValue() && (request.operation == 'CREATE' ||
          object.?metadata.?labels[?'gpuwarden.io/gang'].hasValue() != oldObject.?metadata.?labels[?'gpuwarden.io/gang'].hasValue() || object.?metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false)) != oldObject.?metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false)) || object.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') != oldObject.?metadata.?annotations[?'gpuwarden.io/stamp'].orValue('') || object[?'metadata'][?'annotations'][?'gpuwarden.io/suspended'].orValue('') != oldObject[?'metadata'][?'annotations'][?'gpuwarden.io/suspended'].orValue(''))
      - name: allocation
        expression: object.apiVersion == 'v1' || !(object.apiVersion + '/' + object.kind == 'resource.k8s.io/v1/ResourceClaim')
          || object.?status.?reservedFor.orValue([]).exists(n, !(n in oldObject.?status.?reservedFor.orValue([])))
      - name: unchecked
        expression: |-
          !(object.apiVersion == 'v1' && request.operation == 'CREATE' && request.userInfo.?username.orValue('') in ['system:kube-controller-manager', 'system:serviceaccount:jobset-system:jobset-controller', 'system:serviceaccount:jobset-system:jobset-controller-manager', 'system:serviceaccount:kube-system:job-controller', 'system:serviceaccount:kubeflow-system:jobset-controller', 'system:serviceaccount:kubeflow-system:jobset-controller-manager', 'system:serviceaccount:kubeflow-system:kubeflow-trainer-controller-manager', 'system:serviceaccount:kubeflow:jobset-controller', 'system:serviceaccount:kubeflow:jobset-controller-manager', 'system:serviceaccount:kubeflow:kubeflow-trainer-controller-manager', 'system:serviceaccount:kubeflow:mpi-operator', 'system:serviceaccount:kubeflow:training-operator', 'system:serviceaccount:kuberay-system:kuberay-operator', 'system:serviceaccount:lws-system:lws-controller-manager', 'system:serviceaccount:mpi-operator:mpi-operator', 'system:serviceaccount:ray-system:kuberay-operator', 'system:serviceaccount:volcano-system:volcano-controllers'] &&
          has(object.metadata.annotations) && 'gpuwarden.io/checked' in object.metadata.annotations && 'gpuwarden.io/stamp' in object.metadata.annotations &&
          !(has(object.spec.nodeName) || has(object.spec.schedulingGates) || has(object.spec.resourceClaims) || has(object.spec.overhead) || has(object.spec.resources)) &&
          [object.metadata.annotations['gpuwarden.io/checked']].all(text, size(text) <= 4096 && [size(object.spec.containers) + size(object.spec.?initContainers.orValue([]))].all(n, n <= 8 &&
            text.startsWith(object.metadata.annotations['gpuwarden.io/stamp'] + '|' + object.metadata.?name.orValue('') + '|' + string(n) + '|')) &&
            (!has(object.spec.initContainers) || object.spec.initContainers.all(c, ['|i' + c.?restartPolicy.orValue('') + ' ' + c.name].all(p,
              text.contains(p + '|') && (!has(c.env) || size(c.env) <= 500 && !c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES' && (has(e.valueFrom) || !(e.?value.orValue('') in ['', 'void', 'none'])))) &&
              [c.resources.?limits.orValue({})].all(m, size(m) <= 12 && m.all(r, text.contains(p + ' l ' + r + ' ' + string(m[r]) + '|'))) &&
              [c.resources.?requests.orValue({})].all(m, size(m) <= 12 && m.all(r, text.contains(p + ' r ' + r + ' ' + string(m[r]) + '|')))))) &&
            object.spec.containers.all(c, ['|c' + c.?restartPolicy.orValue('') + ' ' + c.name].all(p,
              text.contains(p + '|') && (!has(c.env) || size(c.env) <= 500 && !c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES' && (has(e.valueFrom) || !(e.?value.orValue('') in ['', 'void', 'none'])))) &&
              [c.resources.?limits.orValue({})].all(m, size(m) <= 12 && m.all(r, text.contains(p + ' l ' + r + ' ' + string(m[r]) + '|'))) &&
              [c.resources.?requests.orValue({})].all(m, size(m) <= 12 && m.all(r, text.contains(p + ' r ' + r + ' ' + string(m[r]) + '|')))))))
allocationsRule:
  apiGroups: [resource.k8s.io]
  apiVersions: [v1]
  operations: [UPDATE]
  resources: [resourceclaims/status]
  scope: Namespaced
