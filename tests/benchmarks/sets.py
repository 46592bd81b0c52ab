"""The public models on which `cpu` is measured."""

QUANTIZED = [
    "mlperf_kws_int8",
    "mlperf_resnet8_int8",
    "mlperf_vww_int8",
    "mobilenet_v1_100_224_backbone_uint8",
    "mobilenet_v2_100_224_int8",
    "ssd_mobilenet_v3_int8",
    "yolo_fastest_face_320_int8",
    "movenet_lightning_int8",
]
FLOAT = [
    "mlperf_resnet8_f32",
    "mlperf_vww_f32",
    "mobilenet_v1_025_224_f32",
    "deeplabv3_257_f32",
    "blazeface_short_f16",
    "hand_landmark_lite_f16",
    "yolox_nano_416_f16",
]
