apiVersion: v2
name: deepcf
description: DeepCF's API and worker, on your own PostgreSQL and bucket.
version: 0.4.0
appVersion: 0.4.0
