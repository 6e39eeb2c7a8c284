# ray up cluster/aws.yaml
# Replace everything in CAPITALS. docs/clusters.md says what must exist first.
cluster_name: plyscore
max_workers: 34
upscaling_speed: 4.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true # no node has a public address: launch from inside the VPC
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: REGISTRY/plyscore:cpu
  container_name: plyscore
  run_options:
    - --env RAY_AUTH_MODE=token
    - --env RAY_AUTH_TOKEN_PATH=/run/secrets/ray-token
    - --volume /run/ray-token:/run/secrets/ray-token:ro

# On each host, with its role's credentials.
initialization_commands:
  - sudo install -m 400 -o 1000 /dev/null /run/ray-token
  - >-
    aws secretsmanager get-secret-value --region us-east-1 --secret-id plyscore-ray-token
    --query SecretString --output text | sudo tee /run/ray-token > /dev/null
  - aws ecr get-login-password --region us-east-1 | docker login -u AWS --password-stdin REGISTRY

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0} # it is not pre-empted, and only steers
    node_config:
      InstanceType: m6i.2xlarge
      ImageId: AMI_WITH_DOCKER
      IamInstanceProfile: {Name: plyscore-head}
      NetworkInterfaces: &private
        - DeviceIndex: 0
          SubnetId: PRIVATE_SUBNET
          Groups: [SECURITY_GROUP]
          AssociatePublicIpAddress: false
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}
  cpu:
    min_workers: 0
    max_workers: 32
    resources: {CPU: 32}
    node_config:
      InstanceType: m6a.8xlarge
      ImageId: AMI_WITH_DOCKER
      IamInstanceProfile: {Name: plyscore-worker}
      InstanceMarketOptions: {MarketType: spot}
      NetworkInterfaces: *private
      BlockDeviceMappings: *disk
  gpu: # for training and heavy models; its CPUs work too, and are bought once `cpu` is full
    min_workers: 0
    max_workers: 2
    resources: {CPU: 8, GPU: 1}
    docker:
      worker_image: REGISTRY/plyscore:cuda
    node_config:
      InstanceType: g6.2xlarge
      ImageId: AMI_WITH_DOCKER_AND_NVIDIA
      IamInstanceProfile: {Name: plyscore-worker}
      NetworkInterfaces: *private
      BlockDeviceMappings: *disk

setup_commands: []
head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
