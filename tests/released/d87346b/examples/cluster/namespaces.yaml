apiVersion: v1
kind: Namespace
metadata:
  name: speech
  labels:
    example.com/team: speech
