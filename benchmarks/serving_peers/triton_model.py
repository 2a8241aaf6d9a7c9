"""The model for Triton's Python backend."""

import triton_python_backend_utils as backend
from peer_model import run_policy


class TritonPythonModel:
    def execute(self, requests: list) -> list:
        results = run_policy([request.inputs()[0].as_numpy() for request in requests])
        return [backend.InferenceResponse([backend.Tensor("outputs", result)]) for result in results]
