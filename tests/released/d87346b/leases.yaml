apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    gpuwarden.io/journal: '{"v":1,"address":"127.0.0.1:27981","versions":{"jobs.batch":441,"pods":422,"jobs.batch.volcano.sh":375},"claims":[{"object":"pods/default/parent-v7ffz","uid":"e781718d-458e-48c0-b87d-94a5b2a109f0","stamp":"{\"v\":1,\"claim\":\"0904ffa9b52d863b01cd\",\"state\":\"admitted\",\"queue\":\"aligned\",\"root\":\"59d2a640-0c3d-45a4-9196-fcd59b32418a\",\"podSets\":[{\"name\":\"main\",\"count\":1,\"requests\":{\"nvidia.com/gpu\":\"1\"},\"flavors\":[\"numa\"],\"nodes\":{\"zoned\":1},\"pin\":[\"kubernetes.io/hostname\"]}]}","childRequests":{"nvidia.com/gpu":"1","pods":"1"}},{"object":"pods/default/in-flight","uid":"c6039ede-e856-4195-aaa6-bec2bdd38de3","stamp":"{\"v\":1,\"claim\":\"37dd63c14d5467c86df4\",\"state\":\"admitted\",\"queue\":\"aligned\",\"podSets\":[{\"name\":\"main\",\"count\":1,\"requests\":{\"nvidia.com/gpu\":\"1\"},\"flavors\":[\"numa\"],\"nodes\":{\"zoned\":1},\"pin\":[\"kubernetes.io/hostname\"]}]}"}]}'
  creationTimestamp: '2026-12-25T17:31:32Z'
  name: gpuwarden
  namespace: gpuwarden
  resourceVersion: '442'
  uid: 62c9f189-94db-4c56-ae57-7dadd16c7e6f
spec:
  holderIdentity: gpuwarden-0_22110_2a282e
  leaseDurationSeconds: 5
  renewTime: '2026-12-25T17:31:53.352348Z'
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata:
  annotations:
    gpuwarden.io/journal: zlib:eAHtWstyGjsQ/ZdZI6z3g8+4d2m80NNMAjNkHizi4t/Tg4iNjR3iSmnhqik2lKbValp9mjNHeqoO1YosKhtCF/u+WlWEqiWGD1lRZTSpFtUhdn3dNvDwqfrWun7p7OA31YpzmLhvAzzglC4uni0P7dbbpl32JzN2XFR+a+sdWN4/Va37Fv0AS01z70JMdtwOd3vbxWZAB5XST1h0rANYRKWJIjogLnREXHuMnFYBGW6Fo5ZgkzAY94Pd7cH8aV0d1tPvWef14Pu6wgbzlKxxggYtmcPEh3UFJjBriCcTG3b1MMQ8/GOM43l4Wz8259GubYeTrTCBWskxwp5NcVmODDESJR+EcYxyou3JPfy6/+PQw6R7iKuxu+x0Z+vm9Ny3YzO5nKLtIqzan4wn20Mdarv07e7ucT+eViXr6gh2aWsPbXfyCWbjDlZ6gOGmDXEahLk/21PEKzKZ76elVvfr6vvoYtfEIfbLur3btP2Q43k4Phwhf35Tb8N/5ximbX4dwVQVYJW3Gr4ej4uPdrFuUIKsbYbnLfQSMxNDRFELiTgxAllrJXLRUxcC0yGyW1vIVAiSecKD4FJ5LUPin9/CL7Mhr9L7grgLVD2jxo1dP6AJAxkwlOJoNZSjsEwg7pVAGiuFcNDee86jTeFWtqVmzhmlFACFC0aYD/Lvsj10UNx18/in+gfUPUaEb0DA/657jHe59N+tccjUBbSya4AKlP7H6PoH17Sca1bOdYZKkYSIclHnkisStSoXtS7n2pRzTUrCsSAeSUFAkoKIJAUhSQpikhQEJSmISlIQlqQgLmlBXNIiuDzx1T/+/b6mlh+SW1cDi3jDbWEMAeI/w20/TaUmopuplBQ+UcMjIt56xKU2yAjBEBCslDjBgmt5i0oB3cXG+SSZijDNRBlzy7r57jFTqfOLz+cJYMHGXbBvF2zbBbt2waZdsGcXbNkzlXrnjawgImcq9U6+C6JyplLX+Z6pVNZ636hS9JlKecWoD8EgqS1DnGuCnBEBUQNankiWBKtuUSkcmQQFcdJ8vbMuGpyyzjpTqXLCQMHGPVOp5yOBrFsWbNozlXo5fzmLxEXefs++Z1XqWpQv+Hozq1LXlGRWpS5z8uVVqemENKtSgQhvsdSIMAzHzw5OxI02CnlPNDE8MRH9LSqlY0yYGyoNdkIx8IgzPGcqNVOp3/cU8n9ZwbY9q1JvCOCsSl3ThplKXeekICZnKnVJG850viAu5wM+KO+Xy2v/esD36kLhJm6nq06ZNt2iRIlFyql2KnhmZCI8ib+kRPbikuCXuWG2qDYtZGc1dGOEK4C/ACioi+8=
  creationTimestamp: '2026-12-25T17:31:32Z'
  name: gpuwarden
  namespace: gpuwarden
  resourceVersion: '451'
  uid: 62c9f189-94db-4c56-ae57-7dadd16c7e6f
spec:
  holderIdentity: ''
  leaseDurationSeconds: 5
  renewTime: '2026-12-25T17:31:55.134465Z'
