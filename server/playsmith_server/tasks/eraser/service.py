"""EraserService."""

from typing import Any

from playsmith.v1.eraser_pb2 import EraseMobsRequest, EraseMobsResponse
from playsmith_server.inference.model_cache import ModelCache
from playsmith_server.inference.scheduling import run_in_thread
from playsmith_server.rpc.interceptor import allow_inference_token
from playsmith_server.task import Task


class EraserServicer:
    def __init__(self, task: Task, model_cache: ModelCache) -> None:
        self._task = task
        self._model_cache = model_cache

    @allow_inference_token
    async def EraseMobs(self, request: EraseMobsRequest, context: Any) -> EraseMobsResponse:
        reference, model = await self._model_cache.get_model(request.model, self._task)
        # OpenCV and ONNX Runtime release the GIL, so one thread runs the whole pipeline.
        response = await run_in_thread(model.answer_request, request)
        response.model = str(reference)
        return response
