"""Serves an action model: keeps each agent's window, and decides at the recording's pace."""

import copy
import math
import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from playsmith.arrays import Array
from playsmith.errors import InvalidInputError, PlaysmithError
from playsmith.images import Pixels
from playsmith.placement.aim import compute_aim_point
from playsmith.placement.camera import Camera
from playsmith.placement.frame import decode_depth
from playsmith.placement.vectors import check_vector, decode_vector
from playsmith.v1.common_pb2 import Image
from playsmith.v1.placement_pb2 import (
    FRAME_KIND_VIEW,
    Acknowledgement,
    Frame,
    FrameResult,
    OpenRequest,
    SceneChunk,
    SuggestionQuery,
)
from playsmith_server.inference.networks import NetworkRunner
from playsmith_server.inference.scheduling import run_in_thread
from playsmith_server.tasks.placement.actions.aim_constraints import AimConstraints
from playsmith_server.tasks.placement.actions.config import (
    NO_ACTION,
    ActionConfig,
    Architecture,
    prepare_image,
)
from playsmith_server.tasks.placement.actions.window import Window
from playsmith_server.tasks.placement.session import create_error_result, generate_placement_ids

# Slow frames make up for at most this many decisions each. A longer gap is a pause.
_MAX_DECISIONS_PER_FRAME = 8
# Decoding a raw image of this size takes well under a millisecond.
_MAX_INLINE_PIXELS = 256 * 256
_RAW_ENCODINGS = (Image.ENCODING_RGB, Image.ENCODING_RGBA)


@dataclass(frozen=True)
class Policy:
    config: ActionConfig
    architecture: Architecture
    # From images and windows to embeddings and probabilities.
    network: NetworkRunner
    # From windows alone, for further decisions on a frame that is already encoded.
    head: NetworkRunner


class _Agent:
    def __init__(self, architecture: Architecture, seed: int) -> None:
        self.random = random.Random(seed)
        self.window = Window(architecture)
        # The action after the newest frame of the window.
        self.action = NO_ACTION
        self.has_frames = False
        self.time = -math.inf
        # The fraction of a decision that the time so far has not used up.
        self.phase = 0.0
        # Actions with their probabilities. A frame carries one placement, so the others wait.
        self.pending: deque[tuple[int, float]] = deque(maxlen=_MAX_DECISIONS_PER_FRAME)


class ActionSession:
    def __init__(self, policy: Policy, request: OpenRequest, is_asset_enabled: Sequence[bool]) -> None:
        self._policy = policy
        self._seed = request.seed
        self._suggestions_only = request.suggestions_only
        # Deciding more often multiplies the count without changing which assets follow which.
        self._density = (
            request.density if request.HasField("density") and not request.suggestions_only else 1.0
        )
        self._is_action_enabled = [False, *is_asset_enabled]
        self._agents: dict[int, _Agent] = {}
        self._constraints = AimConstraints(policy.config.min_spacing)
        self._placement_ids = generate_placement_ids()

    async def add_scene(self, chunk: SceneChunk) -> None:
        await run_in_thread(self._constraints.add_chunk, chunk)
        assets = self._policy.config.assets
        if self._suggestions_only and chunk.objects and chunk.objects[-1].asset in assets:
            for agent in self._agents.values():
                agent.action = assets.index(chunk.objects[-1].asset) + 1

    def apply_acknowledgements(self, acknowledgements: Sequence[Acknowledgement]) -> None:
        for acknowledgement in acknowledgements:
            self._constraints.apply_acknowledgement(acknowledgement)

    async def process_frames(self, frames: Sequence[Frame]) -> list[FrameResult]:
        # Frames of different agents are batched. Those of one agent depend on each other.
        results: list[FrameResult] = []
        batch: dict[int, Frame] = {}
        for frame in frames:
            if (agent_id := frame.agent_id) in batch:
                results += await self._process_batch(batch)
                batch = {}
            batch[agent_id] = frame
        return results + await self._process_batch(batch)

    async def flush_placements(self, flush_id: int) -> FrameResult:
        return FrameResult(frame_id=flush_id)

    async def suggest_placements(self, query: SuggestionQuery) -> FrameResult:
        result = FrameResult(frame_id=query.id)
        try:
            x, _, z = check_vector("The query's position", decode_vector(query.position))
        except PlaysmithError as error:
            return create_error_result(query.id, error)
        # A copy, so that asking changes nothing.
        agent = copy.deepcopy(self._agents.get(query.agent_id))
        if not agent or not agent.has_frames:
            return result
        if agent.action != NO_ACTION:
            agent.window.repeat_newest_frame(agent.action)
        (batch_probabilities,) = await self._policy.head.run_inference(_stack_windows([agent]))
        # The offset keeps an asset that passes the filter from underflowing to zero.
        probabilities = (batch_probabilities[0].astype(float) + 1e-30) * self._is_action_enabled
        probabilities /= probabilities.sum()
        ranking = [action for action in np.argsort(-probabilities) if self._is_action_enabled[action]]
        for action in ranking:
            result.ranked_assets.add(
                asset=self._policy.config.assets[action - 1], probability=probabilities[action]
            )
        if query.radius > 0 and self._constraints.is_open(x, z):
            self._add_placement(result, agent, ranking[0], probabilities[ranking[0]])
            result.placements[0].position.CopyFrom(query.position)
        return result

    async def _process_batch(self, frames: dict[int, Frame]) -> list[FrameResult]:
        """`frames` has one frame for each of its agent ids."""
        size = self._policy.architecture.input_size
        errors: dict[int, PlaysmithError] = {}
        agents, decision_counts, images = [], [], []
        for agent_id, frame in frames.items():
            agent = self._agents.get(agent_id) or self._add_agent(agent_id)
            try:
                if decision_count := self._count_decisions(agent, frame):
                    image = frame.image
                    if image.encoding in _RAW_ENCODINGS and image.width * image.height <= _MAX_INLINE_PIXELS:
                        images.append(prepare_image(image, size))
                    else:
                        images.append(await run_in_thread(prepare_image, image, size))
                    agents.append(agent)
                    decision_counts.append(decision_count)
            except PlaysmithError as error:
                errors[agent_id] = error
        if agents:
            await self._decide_on_images(agents, images)
            for step in range(1, max(decision_counts)):
                await self._repeat_decision(
                    [agent for agent, count in zip(agents, decision_counts, strict=True) if count > step]
                )
        return [
            create_error_result(frame.id, errors[agent_id])
            if agent_id in errors
            else self._create_result(self._agents[agent_id], frame)
            for agent_id, frame in frames.items()
        ]

    def _add_agent(self, agent_id: int) -> _Agent:
        agent = self._agents[agent_id] = _Agent(self._policy.architecture, self._seed << 32 | agent_id)
        return agent

    def _count_decisions(self, agent: _Agent, frame: Frame) -> int:
        """Return how many decisions have fallen due, which makes the count independent of the frame rate."""
        if frame.kind != FRAME_KIND_VIEW:
            raise InvalidInputError("This model needs FRAME_KIND_VIEW frames, with the objects visible.")
        interval_count = 1.0
        if frame.HasField("time"):
            if not math.isfinite(time := frame.time):
                raise InvalidInputError(f"The frame's time must be finite, not {time}.")
            if -math.inf < agent.time <= time:
                interval_count = (time - agent.time) / self._policy.config.interval
            agent.time = time
        # The margin keeps rounding from postponing a decision by a whole frame.
        count, phase = divmod(
            min(agent.phase + interval_count * self._density, _MAX_DECISIONS_PER_FRAME) + 1e-3, 1
        )
        agent.phase = phase - 1e-3
        return int(count)

    async def _decide_on_images(self, agents: list[_Agent], images: list[Pixels]) -> None:
        for agent in agents:
            agent.window.remove_oldest_frame(agent.action)
        embeddings, probabilities = await self._policy.network.run_inference(
            np.array(images), _stack_windows(agents)
        )
        for index, agent in enumerate(agents):
            agent.window.append_embedding(embeddings[index].tobytes())
            agent.has_frames = True
        self._sample_actions(agents, probabilities)

    async def _repeat_decision(self, agents: list[_Agent]) -> None:
        for agent in agents:
            agent.window.repeat_newest_frame(agent.action)
        (probabilities,) = await self._policy.head.run_inference(_stack_windows(agents))
        self._sample_actions(agents, probabilities)

    def _sample_actions(self, agents: list[_Agent], batch_probabilities: Array) -> None:
        for agent, probabilities in zip(agents, batch_probabilities.tolist(), strict=True):
            agent.action = NO_ACTION
            if self._suggestions_only:
                continue
            # Most frames place nothing, so this usually ends at the first action.
            remainder = agent.random.random()
            for action, probability in enumerate(probabilities):
                remainder -= probability
                if remainder <= 0:
                    agent.action = action
                    if self._is_action_enabled[action]:
                        agent.pending.append((action, probability))
                    break

    def _create_result(self, agent: _Agent, frame: Frame) -> FrameResult:
        result = FrameResult(frame_id=frame.id)
        if not agent.pending:
            return result
        action, probability = agent.pending.popleft()
        if not (frame.HasField("depth") and frame.HasField("camera")):
            self._add_placement(result, agent, action, probability)
            return result
        try:
            aim_point = compute_aim_point(Camera.from_message(frame.camera), decode_depth(frame.depth))
        except PlaysmithError as error:
            return create_error_result(frame.id, error)
        if aim_point and self._constraints.is_open(*aim_point[::2]):
            self._add_placement(result, agent, action, probability)
            self._constraints.add_placement(result.placements[0].id, *aim_point[::2])
        return result

    def _add_placement(self, result: FrameResult, agent: _Agent, action: int, probability: float) -> None:
        yaw, scale, height_offset = agent.random.choice(self._policy.config.poses[action - 1])
        result.placements.add(
            id=next(self._placement_ids),
            asset=self._policy.config.assets[action - 1],
            yaw=yaw,
            scale=scale,
            confidence=probability,
            height_offset=height_offset,
        )


def _stack_windows(agents: list[_Agent]) -> Array:
    rows = b"".join([agent.window.serialize() for agent in agents])
    return np.frombuffer(rows, np.float32).reshape(len(agents), -1)
