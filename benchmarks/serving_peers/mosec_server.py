"""A mosec server with one worker. MAX_BATCH_SIZE requests are batched."""

import os

import mosec

MAX_BATCH_SIZE = int(os.environ["MAX_BATCH_SIZE"])


class InferenceWorker(mosec.Worker):
    def __init__(self) -> None:
        from peer_model import run_policy

        self._run_policy = run_policy

    def deserialize(self, data: bytes) -> bytes:
        return data

    def forward(self, data):
        return self._run_policy(data) if MAX_BATCH_SIZE > 1 else self._run_policy([data])[0]

    def serialize(self, data) -> bytes:
        return data.tobytes()


if __name__ == "__main__":
    server = mosec.Server()
    server.append_worker(InferenceWorker, max_batch_size=MAX_BATCH_SIZE, max_wait_time=1)
    server.run()
