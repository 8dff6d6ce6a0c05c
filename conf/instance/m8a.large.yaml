# Amazon EC2, Linux, us-east-1
gpu: null
gpu_count: 0
vcpus: 2
memory_gib: 8
cpu_maker: AMD
price:
  usd_per_hour: 0.12172
  source: https://github.com/aws/karpenter-provider-aws/blob/1d927085dd81a9df9301e613f371dac5b4d16bfe/pkg/providers/pricing/zz_generated.pricing_aws.go
  as_of: "2026-07-20"
