"""Answers GetSchema, GenerateRows and CompleteRows, in a worker process."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from playsmith.arrays import Array
from playsmith.cards.cells import DEFAULT_MASK_TOKEN, compile_mask_pattern
from playsmith.errors import InvalidInputError, check_limit
from playsmith.v1 import cards_pb2
from playsmith.v1.cards_pb2 import RowsResponse, SamplingOptions
from playsmith_server.seeds import choose_seed
from playsmith_server.tasks.cards.decoder import Decoder
from playsmith_server.tasks.cards.model import CardModel
from playsmith_server.tasks.cards.requests import (
    MAX_REQUEST_ROW_COUNT,
    PartialRows,
    check_given_cells,
    create_rows_error,
    parse_partial_rows,
)
from playsmith_server.tasks.cards.rows import GAP, Rows

MAX_ALTERNATIVE_COUNT = 50
_MIN_BEAM_WIDTH = 4
# Bounds memory, which is proportional to the rows in a batch times the values of a column.
_BATCH_ROW_COUNT = 4096
# An alternative this much less likely than the best completion is one that the rules advise against.
_MIN_ALTERNATIVE_LOG_RATIO = -12.0


def get_schema(model: CardModel, request: cards_pb2.GetSchemaRequest) -> cards_pb2.GetSchemaResponse:
    return cards_pb2.GetSchemaResponse(columns=model.vocabulary.columns)


def generate_rows(model: CardModel, request: cards_pb2.GenerateRowsRequest) -> RowsResponse:
    check_limit("count", request.count, MAX_REQUEST_ROW_COUNT)
    partial = _parse_rows(model, [request.given], request.options, masked_only=False)
    return _complete_rows(model, partial.select(np.zeros(request.count, int)), request.options, False, 0)


def complete_rows(model: CardModel, request: cards_pb2.CompleteRowsRequest) -> RowsResponse:
    check_limit("alternative_count", request.alternative_count, MAX_ALTERNATIVE_COUNT)
    completion_count = len(request.rows) * (1 + request.alternative_count)
    check_limit("The number of rows and alternatives", completion_count, MAX_REQUEST_ROW_COUNT)
    partial = _parse_rows(model, [row.cells for row in request.rows], request.options, request.masked_only)
    return _complete_rows(model, partial, request.options, request.greedy, request.alternative_count)


def _parse_rows(
    model: CardModel, rows: Sequence[Mapping[str, str]], options: SamplingOptions, masked_only: bool
) -> PartialRows:
    mask_pattern = compile_mask_pattern(options.mask_token or DEFAULT_MASK_TOKEN)
    partial = parse_partial_rows(model.vocabulary, rows, mask_pattern, masked_only)
    if not options.allow_unseen:
        check_given_cells(model, partial)
    return partial


def _complete_rows(
    model: CardModel, partial: PartialRows, options: SamplingOptions, is_greedy: bool, alternative_count: int
) -> RowsResponse:
    temperature = options.temperature if options.HasField("temperature") else 1.0
    if not 0.009 < temperature <= 10:
        raise InvalidInputError(f"temperature must be between 0.01 and 10, not {temperature:g}.")
    seed = choose_seed(options)
    response = RowsResponse(seed=seed, columns=model.vocabulary.columns)
    for column in response.columns:
        del column.values[:]
    decoder = Decoder(model, seed, temperature, is_strict=not options.allow_unseen)
    batch_size = _BATCH_ROW_COUNT // (1 + alternative_count)
    for start in range(0, len(partial.rows), batch_size):
        batch = partial.select(np.arange(start, min(start + batch_size, len(partial.rows))))
        rows, log_probabilities, owners = _choose_values(decoder, batch, is_greedy, alternative_count)
        if len(failed := np.setdiff1d(np.arange(len(batch.rows)), owners)):
            conflict = model.rules.explain_conflict(batch.rows.select(failed[:1]))
            raise create_rows_error({start + failed[0]: f"with the given cells, {conflict}"})
        decoder.fill_texts(rows)
        _append_rows(response, model, batch, rows, log_probabilities, owners)
    return response


def _choose_values(
    decoder: Decoder, partial: PartialRows, is_greedy: bool, alternative_count: int
) -> tuple[Rows, Array, Array]:
    """Return completions, their log-probabilities and their rows' indices, with each row's choice first."""
    rows, is_target = partial.rows, partial.is_target
    candidates = []
    if not is_greedy:
        candidates.append((*decoder.sample_values(rows, is_target), np.arange(len(rows))))
        if not alternative_count and np.isfinite(candidates[0][1]).all():
            return candidates[0]
    candidates.append(decoder.search_values(rows, is_target, max(_MIN_BEAM_WIDTH, 1 + alternative_count)))
    completions = Rows.concatenate([candidate[0] for candidate in candidates])
    scores = np.concatenate([candidate[1] for candidate in candidates])
    owners = np.concatenate([candidate[2] for candidate in candidates])

    chosen: list[dict[bytes, int]] = [{} for _ in range(len(rows))]
    for index in np.flatnonzero(np.isfinite(scores)).tolist():
        options = chosen[owners[index]]
        if not options or scores[index] > scores[next(iter(options.values()))] + _MIN_ALTERNATIVE_LOG_RATIO:
            options.setdefault(bytes(completions.codes[index]), index)
    indices = []
    for options, texts in zip(chosen, rows.texts, strict=True):
        has_gap = any(GAP in (text or "") for text in texts)
        # With one choice of values, the alternatives differ in their text.
        repeat_count = 1 + alternative_count if has_gap and len(options) == 1 else 1
        indices += list(options.values())[: 1 + alternative_count] * repeat_count
    selection = np.array(indices, int)
    return completions.select(selection), scores[selection], owners[selection]


def _append_rows(
    response: RowsResponse,
    model: CardModel,
    partial: PartialRows,
    rows: Rows,
    log_probabilities: Array,
    owners: Array,
) -> None:
    vocabulary, previous_owner = model.vocabulary, -1
    is_target = partial.is_target.tolist()
    for owner, codes, numbers, texts, log_probability in zip(
        *(array.tolist() for array in (owners, rows.codes, rows.numbers, rows.texts, log_probabilities)),
        strict=True,
    ):
        cells = {
            column.name: column.decode_cell(code, number)
            for column, code, number, is_completed in zip(
                vocabulary.value_columns, codes, numbers, is_target[owner], strict=True
            )
            if is_completed
        }
        for name, text in zip(vocabulary.text_columns, texts, strict=True):
            if text is not None:
                if GAP in text:
                    number = len(response.rows) + (owner != previous_owner)
                    raise InvalidInputError(
                        f"Row {number}: the model found no new value of {name} that fits."
                    )
                cells[name] = text
        messages = response.rows[-1].alternatives if owner == previous_owner else response.rows
        messages.add(cells=cells | partial.given_cells[owner], probability=math.exp(log_probability))
        previous_owner = owner
