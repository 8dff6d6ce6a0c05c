# OpenVINO in int8, calibrated on the training items.
name: openvino-int8
