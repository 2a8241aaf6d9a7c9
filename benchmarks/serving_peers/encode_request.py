"""Prints a peer's request for the frames on standard input, and the outputs that it must answer with."""

import json
import sys

import numpy as np
from peer_model import IMAGE_SHAPE, RECORD, run_policy

images = np.frombuffer(sys.stdin.buffer.read(), np.uint8).reshape(-1, *IMAGE_SHAPE)
records = np.zeros(len(images), RECORD)
records["image"], records["random"] = images, 0.5
request = records.tobytes()
outputs = run_policy([request])[0]
if sys.argv[1] == "triton":
    from tritonclient.grpc.service_pb2 import ModelInferRequest

    tensor = {"name": "records", "datatype": "UINT8", "shape": [len(records), RECORD.itemsize]}
    message = ModelInferRequest(model_name="cnn-gru", inputs=[tensor], raw_input_contents=[request])
    request = message.SerializeToString()
print(json.dumps({"request": request.hex(), "outputs": outputs.tobytes().hex()}))
