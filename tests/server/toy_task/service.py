from google.protobuf.struct_pb2 import Struct


class ToyServicer:
    def __init__(self, task, model_cache):
        self._task = task
        self._model_cache = model_cache

    async def Predict(self, request, context):
        reference, model = await self._model_cache.get_model(request["model"], self._task)
        return Struct(fields={"model": {"string_value": str(reference)}, "slope": {"number_value": model}})

    async def Generate(self, request, context):
        return (
            await self._model_cache.run_in_worker(request["model"], self._task, "loading:generate", request)
        )[1]
