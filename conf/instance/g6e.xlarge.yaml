# Amazon EC2, Linux, us-east-1
gpu: L40S
gpu_count: 1
vcpus: 4
memory_gib: 32
cpu_maker: AMD
price:
  usd_per_hour: 1.861
  source: https://github.com/aws/karpenter-provider-aws/blob/1d927085dd81a9df9301e613f371dac5b4d16bfe/pkg/providers/pricing/zz_generated.pricing_aws.go
  as_of: "2026-07-20"
