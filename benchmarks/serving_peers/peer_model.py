"""`cnn-gru` as the peers run it: shrink the frame, run the ONNX file that Playsmith exported, and sample.

The peers keep no state, so each request carries its agents' windows and random numbers. They return each
frame's embedding, action and probability, and leave it to the client to advance the windows.
"""

import os
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

_options = onnxruntime.SessionOptions()
_options.intra_op_num_threads = 1
_policy = onnxruntime.InferenceSession(
    next(Path(os.environ["ONNX_DIRECTORY"]).glob("policy-*.onnx")), _options
)
(_, _HEIGHT, _WIDTH, _), (_, _WINDOW_SIZE) = (item.shape for item in _policy.get_inputs())

IMAGE_SHAPE = (2 * _HEIGHT, 2 * _WIDTH, 3)
# One record per frame, so that a request is a single tensor.
RECORD = np.dtype(
    [("image", np.uint8, IMAGE_SHAPE), ("window", np.float32, (_WINDOW_SIZE,)), ("random", np.float32, (1,))]
)


def run_policy(requests: list) -> list[np.ndarray]:
    """Run the records of all `requests` as one batch, and return an array for each request."""
    parts = [np.frombuffer(request, RECORD) for request in requests]
    images = [
        cv2.resize(image, (_WIDTH, _HEIGHT), interpolation=cv2.INTER_AREA)
        for records in parts
        for image in records["image"]
    ]
    windows, randoms = (np.concatenate([records[name] for records in parts]) for name in ("window", "random"))
    embeddings, probabilities = _policy.run(None, {"input_0": np.array(images), "input_1": windows})
    actions = (probabilities.cumsum(1) >= randoms).argmax(1)
    outputs = np.empty((len(actions), embeddings.shape[1] + 2), np.float32)
    outputs[:, :-2], outputs[:, -2] = embeddings, actions
    outputs[:, -1] = probabilities[np.arange(len(actions)), actions]
    results, end = [], 0
    for records in parts:
        start, end = end, end + len(records)
        results.append(outputs[start:end])
    return results
