"""The client for the cards task."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from playsmith.cards.cells import (
    DEFAULT_MASK_TOKEN,
    compile_mask_pattern,
    decode_cell,
    encode_cell,
    normalize_key,
)
from playsmith.channel import Channel
from playsmith.errors import InvalidInputError
from playsmith.task_client import TaskClient, check_count, check_seed
from playsmith.v1 import cards_pb2, cards_pb2_grpc


class Card(dict[str, Any]):
    """A row's values by column name. Numbers are `int` or `float`, and a blank cell is None."""

    # Of the completed category and number cells together, given the other cells.
    probability: float
    # Other completions of the same row, likeliest first.
    alternatives: list["Card"]
    # Repeats the call that returned this card.
    seed: int


class CardsClient(TaskClient):
    task = "cards"

    def __init__(self, channel: Channel) -> None:
        super().__init__(channel)
        self._stub = cards_pb2_grpc.CardsServiceStub(channel.grpc_channel)

    def get_schema(self, model: str) -> cards_pb2.GetSchemaResponse:
        """Return the model's `columns`, with the `values` of each category and number column."""
        return self._channel.call(self._stub.GetSchema, cards_pb2.GetSchemaRequest(model=model))

    def generate_rows(
        self,
        model: str,
        count: int = 1,
        *,
        given: Mapping[str, Any] | None = None,
        seed: int | None = None,
        temperature: float = 1.0,
        mask_token: str = DEFAULT_MASK_TOKEN,
        allow_unseen: bool = False,
    ) -> list[Card]:
        """Return `count` new cards that all have the `given` values. See `complete_rows` for the options."""
        request = cards_pb2.GenerateRowsRequest(
            model=model,
            count=check_count("count", count, minimum=0),
            given=_encode_row(given or {}).cells,
            options=_create_options(seed, temperature, mask_token, allow_unseen),
        )
        response = self._channel.call(self._stub.GenerateRows, request)
        return _decode_cards(response, [given or {}] * count)

    def complete_rows(
        self,
        model: str,
        rows: Iterable[Mapping[str, Any]],
        *,
        greedy: bool = False,
        alternative_count: int = 0,
        masked_only: bool = False,
        seed: int | None = None,
        temperature: float = 1.0,
        mask_token: str = DEFAULT_MASK_TOKEN,
        allow_unseen: bool = False,
    ) -> list[Card]:
        """Fill the values that are absent or hold `mask_token`. None is a blank, and comes back as one.

        `greedy` chooses the likeliest values instead of sampling. `masked_only` leaves absent values absent.
        `allow_unseen` accepts given values and combinations that the training table never has.
        """
        rows = list(rows)
        request = cards_pb2.CompleteRowsRequest(
            model=model,
            rows=map(_encode_row, rows),
            options=_create_options(seed, temperature, mask_token, allow_unseen),
            greedy=greedy,
            alternative_count=check_count("alternative_count", alternative_count, minimum=0),
            masked_only=masked_only,
        )
        return _decode_cards(self._channel.call(self._stub.CompleteRows, request), rows)

    def detect_outliers(
        self, model: str, rows: Iterable[Mapping[str, Any]], *, columns: Sequence[str] = ()
    ) -> list[cards_pb2.Outlier]:
        """Return the least likely cell of each row, among `columns` (default: all), highest score first."""
        request = cards_pb2.DetectOutliersRequest(model=model, rows=map(_encode_row, rows), columns=columns)
        return list(self._channel.call(self._stub.DetectOutliers, request).outliers)


def _create_options(
    seed: int | None, temperature: float, mask_token: str, allow_unseen: bool
) -> cards_pb2.SamplingOptions:
    compile_mask_pattern(mask_token)
    return cards_pb2.SamplingOptions(
        seed=None if seed is None else check_seed(seed),
        temperature=temperature,
        mask_token=mask_token,
        allow_unseen=allow_unseen,
    )


def _encode_row(row: Mapping[str, Any]) -> cards_pb2.Row:
    if not isinstance(row, Mapping):
        raise InvalidInputError(f"A row must map column names to values, but one is a {type(row).__name__}.")
    return cards_pb2.Row(cells={str(name): encode_cell(value) for name, value in row.items()})


def _decode_cards(response: cards_pb2.RowsResponse, rows: Sequence[Mapping[str, Any]]) -> list[Card]:
    columns = [(column.name, normalize_key(column.name), column) for column in response.columns]
    scalars: dict[tuple[str, str], Any] = {}

    def decode_card(message: cards_pb2.CompletedRow, given: Mapping[str, Any]) -> Card:
        card, cells = Card(), message.cells
        for name, key, column in columns:
            if (cell := cells.get(name)) is None:
                continue
            if key in given and encode_cell(given[key]) == cell:
                card[name] = given[key]  # The same object, whatever its type.
            elif (name, cell) in scalars:
                card[name] = scalars[name, cell]
            else:
                card[name] = decode_cell(cell, column)
                if not isinstance(card[name], list | dict):  # Cards must not share a mutable value.
                    scalars[name, cell] = card[name]
        card.probability, card.seed = message.probability, response.seed
        card.alternatives = [decode_card(alternative, given) for alternative in message.alternatives]
        return card

    return [
        decode_card(message, {normalize_key(str(name)): value for name, value in row.items()})
        for message, row in zip(response.rows, rows, strict=True)
    ]
