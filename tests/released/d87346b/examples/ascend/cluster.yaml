# Five servers of 8 NPUs: two under one leaf switch, and three under another.
apiVersion: v1
kind: Node
metadata:
  name: atlas-1
  labels:
    kubernetes.io/hostname: atlas-1
    accelerator: huawei-Ascend910
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", huawei.com/Ascend910: "8"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", huawei.com/Ascend910: "8"}
  addresses:
    - {type: InternalIP, address: 192.0.2.1}
---
apiVersion: v1
kind: Node
metadata:
  name: atlas-2
  labels:
    kubernetes.io/hostname: atlas-2
    accelerator: huawei-Ascend910
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", huawei.com/Ascend910: "8"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", huawei.com/Ascend910: "8"}
  addresses:
    - {type: InternalIP, address: 192.0.2.2}
---
apiVersion: v1
kind: Node
metadata:
  name: atlas-3
  labels:
    kubernetes.io/hostname: atlas-3
    accelerator: huawei-Ascend910
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", huawei.com/Ascend910: "8"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", huawei.com/Ascend910: "8"}
  addresses:
    - {type: InternalIP, address: 192.0.2.3}
---
apiVersion: v1
kind: Node
metadata:
  name: atlas-4
  labels:
    kubernetes.io/hostname: atlas-4
    accelerator: huawei-Ascend910
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", huawei.com/Ascend910: "8"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", huawei.com/Ascend910: "8"}
  addresses:
    - {type: InternalIP, address: 192.0.2.4}
---
apiVersion: v1
kind: Node
metadata:
  name: atlas-5
  labels:
    kubernetes.io/hostname: atlas-5
    accelerator: huawei-Ascend910
status:
  capacity: {cpu: "64", memory: 512Gi, pods: "110", huawei.com/Ascend910: "8"}
  allocatable: {cpu: "64", memory: 512Gi, pods: "110", huawei.com/Ascend910: "8"}
  addresses:
    - {type: InternalIP, address: 192.0.2.5}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: basic-tor-node-cm
  namespace: kube-system
data:
  tor_info: |
    {"version": "1.0", "tor_count": 2, "server_list": [
      {"tor_id": 0, "tor_ip": "198.51.100.1", "server": [{"server_ip": "192.0.2.1"}, {"server_ip": "192.0.2.2"}]},
      {"tor_id": 1, "tor_ip": "198.51.100.2",
       "server": [{"server_ip": "192.0.2.3"}, {"server_ip": "192.0.2.4"}, {"server_ip": "192.0.2.5"}]}]}
