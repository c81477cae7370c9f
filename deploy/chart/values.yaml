# Build the Dockerfile, push it to your registry, and name it here with its tag.
image: ""
imagePullSecrets: []

# The name of a Secret whose entries all become environment variables. It must hold DEEPCF_API_KEY,
# DEEPCF_DATABASE_URL and DEEPCF_CHECKPOINT_URL, and may hold other keys and the bucket's credentials.
secret: ""

# Any other variable, such as DEEPCF_RETAIN_DAYS: 365.
settings: {}

# An existing service account, if it is what gives access to the bucket.
serviceAccountName: ""

api:
  replicas: 2
  resources:
    requests: {cpu: 1, memory: 1Gi}
  nodeSelector: {}
  tolerations: []

worker:
  # Whether it trains on an NVIDIA GPU. That needs an image built with TORCH=cu130.
  gpu: false
  # By default, the image above.
  image: ""
  resources:
    requests: {cpu: 2, memory: 2Gi}
  nodeSelector: {}
  tolerations: []
