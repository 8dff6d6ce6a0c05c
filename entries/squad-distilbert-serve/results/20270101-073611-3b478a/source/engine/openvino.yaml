# OpenVINO, in bfloat16 where the CPU has it.
name: openvino
