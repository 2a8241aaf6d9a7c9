"""`playsmith cards`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import playsmith
from playsmith.errors import InvalidInputError
from playsmith_cli import options
from playsmith_cli.job_commands import Evaluation, Training, expand_job_options
from playsmith_cli.option_values import parse_assignments, split_names
from playsmith_cli.options import check_outputs, connect_client
from playsmith_cli.terminal import print_table, print_warnings, show_progress

if TYPE_CHECKING:
    from playsmith.cards import Table
    from playsmith.cards.workflows import TableCompletion
    from playsmith.datasets import Dataset, ProgressCallback
    from playsmith.v1.cards_pb2 import Column

app = typer.Typer(name="cards", help="Generate, complete and check the rows of a table of cards.")

Tables = Annotated[list[Path], typer.Argument(metavar="TABLE...", help="CSV, TSV, xlsx or JSON files.")]
TablePath = Annotated[Path, typer.Argument(metavar="TABLE", help="A CSV, TSV, xlsx or JSON file.")]
Encoding = Annotated[
    str | None, typer.Option(help="The encoding of text files, such as cp1252. Default: UTF-8.")
]
Sheet = Annotated[str | None, typer.Option(help="The sheet of a workbook. Default: the largest.")]
Columns = Annotated[str, typer.Option(metavar="A,B,...", help="Use only these columns.")]
Types = Annotated[
    list[str] | None,
    typer.Option(
        "--type",
        metavar="COLUMN=TYPE",
        help="Override a column's type: category, number, name, text or identifier. Repeatable.",
    ),
]
MaskToken = Annotated[str, typer.Option(help="Marks a cell, or a part of a name, to complete.")]
AllowUnseen = Annotated[
    bool, typer.Option("--allow-unseen", help="Accept values and combinations that training never saw.")
]


@app.command("inspect")
def inspect_tables(
    sources: Tables,
    columns: Columns = "",
    types: Types = None,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Show each column's type, as training would read it."""
    read_and_print_columns(sources, columns, types, encoding, sheet)


@app.command("train")
@expand_job_options
def train_model(
    sources: Tables,
    training: Training,
    columns: Columns = "",
    types: Types = None,
    pretrained: Annotated[
        Path | None, typer.Option(help="For gpt: a Hugging Face model directory. Default: distilgpt2.")
    ] = None,
    drop_rule_violations: Annotated[
        bool, typer.Option("--drop-rule-violations", help="Leave out rows that break the others' rules.")
    ] = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
) -> None:
    """Learn from a table with one card per row.

    Architectures: retrieval (default), lstm, seq2seq, transformer, gpt.
    """
    from playsmith.v1.cards_pb2 import TrainingOptions

    if pretrained and (training.architecture != "gpt" or training.base_model):
        raise InvalidInputError("--pretrained needs --arch gpt, and excludes --base-model.")
    tables, typed_columns = read_and_print_columns(sources, columns, types, encoding, sheet)
    training.run_job(
        "cards",
        lambda *_: playsmith.cards.build_dataset(tables, typed_columns, pretrained_directory=pretrained),
        TrainingOptions(drop_rule_violations=drop_rule_violations),
    )


@app.command("generate")
def generate_rows(
    model: options.Model,
    output: Annotated[Path, typer.Option(help="A .csv, .tsv, .xlsx or .json file.")],
    count: Annotated[int, typer.Option(min=1, help="How many cards.")] = 20,
    given: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="COLUMN=VALUE", help="Give every card this value. Repeatable."),
    ] = None,
    temperature: options.Temperature = 1.0,
    mask_token: MaskToken = "___",
    allow_unseen: AllowUnseen = False,
    seed: options.OptionalSeed = None,
    force: options.Force = False,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Write new cards."""
    from playsmith.cards.formats import get_format

    get_format(output)
    check_outputs(output, force=force)
    with connect_client(connection_file) as client, show_progress() as on_progress:
        on_progress("Generating", 0)
        schema = client.cards.get_schema(model)
        cards = client.cards.generate_rows(
            schema.model,
            count,
            given=parse_assignments("--set", given),
            seed=seed,
            temperature=temperature,
            mask_token=mask_token,
            allow_unseen=allow_unseen,
        )
    playsmith.cards.write_cards(output, schema.columns, cards)
    print(f"Wrote {len(cards):,} cards to {output} (seed {cards[0].seed}).")
    if names := [column.name for column in schema.columns if column.name not in cards[0]]:
        print_warnings([f"This model does not write {', '.join(names)}, so those cells are blank."])


@app.command("complete")
def complete_rows(
    model: options.Model,
    path: TablePath,
    output: Annotated[Path, typer.Option(help="The completed copy, in the same format.")],
    greedy: options.Greedy = False,
    alternative_count: Annotated[
        int, typer.Option("--alternatives", min=0, help="Also print this many other completions of each row.")
    ] = 0,
    temperature: options.Temperature = 1.0,
    mask_token: MaskToken = "___",
    allow_unseen: AllowUnseen = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
    seed: options.OptionalSeed = None,
    force: options.Force = False,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Fill the cells that hold the mask token. Every other cell stays as it is, empty ones included."""
    from playsmith.cards.workflows import complete_table, describe_missing_columns
    from playsmith.files import write_file

    check_outputs(output, force=force)
    table = playsmith.cards.read_table(path, encoding=encoding, sheet=sheet)
    if output.suffix.lower() != path.suffix.lower():
        raise InvalidInputError(
            f"The output keeps the format of {path}, so --output must end in {path.suffix}."
        )
    with connect_client(connection_file) as client, show_progress() as on_progress:
        print_warnings(describe_missing_columns(table, client.cards.get_schema(model).columns))
        on_progress("Completing", 0)
        completion = complete_table(
            client.cards,
            model,
            table,
            greedy=greedy,
            alternative_count=alternative_count,
            seed=seed,
            temperature=temperature,
            mask_token=mask_token,
            allow_unseen=allow_unseen,
        )
    write_file(output, completion.content)
    if alternative_count:
        print_alternatives(table, completion)
    cell_count = sum(len(names) for _, names in completion.rows.values())
    seed = next(card.seed for card, _ in completion.rows.values())
    print(
        f"Completed {cell_count:,} cells in {len(completion.rows):,} rows, and wrote {output} (seed {seed})."
    )


@app.command("detect-outliers")
def detect_outliers(
    model: options.Model,
    path: TablePath,
    count: Annotated[int, typer.Option(min=0, help="How many cards to list. 0 lists all.")] = 20,
    columns: Annotated[str, typer.Option(metavar="A,B,...", help="Check only these columns.")] = "",
    as_json: options.Json = False,
    encoding: Encoding = None,
    sheet: Sheet = None,
    connection_file: options.ConnectionFile = None,
) -> None:
    """Rank the cards that have a value which is unlikely, given the rest of the card."""
    from playsmith.cards.workflows import describe_missing_columns, detect_table_outliers
    from playsmith.v1.cards_pb2 import COLUMN_TYPE_NAME

    table = playsmith.cards.read_table(path, encoding=encoding, sheet=sheet)
    with connect_client(connection_file) as client, show_progress() as on_progress:
        schema = client.cards.get_schema(model)
        print_warnings(describe_missing_columns(table, schema.columns))
        on_progress("Scoring", 0)
        outliers = detect_table_outliers(client.cards, schema.model, table, columns=split_names(columns))
    name_index = next((table.find_column(c.name) for c in schema.columns if c.type == COLUMN_TYPE_NAME), None)
    records = [
        {
            "row_index": item.row_index,
            "location": table.locations[item.row_index],
            "name": "" if name_index is None else table.rows[item.row_index][name_index],
            "column": item.column,
            "value": item.value,
            "expected": item.expected,
            "expected_minimum": item.expected_minimum if item.HasField("expected_minimum") else None,
            "expected_maximum": item.expected_maximum if item.HasField("expected_maximum") else None,
            "score": round(item.score, 2),
            "violation": item.violation,
        }
        for item in outliers[: count or None]
    ]
    if as_json:
        print(json.dumps(records))
    else:
        header = ("score", "location", "name", "column", "value", "expected", "violation")
        print_table(header, ([record[key] for key in header] for record in records))


@app.command("evaluate")
@expand_job_options
def evaluate_model(
    evaluation: Evaluation, sources: Tables, encoding: Encoding = None, sheet: Sheet = None
) -> None:
    """Score completion on cards that the model was not trained on, and compare new cards with real ones."""
    from playsmith.v1.cards_pb2 import COLUMN_TYPE_NAME

    tables = [playsmith.cards.read_table(path, encoding=encoding, sheet=sheet) for path in sources]

    def build_dataset(client: playsmith.Client, _: ProgressCallback) -> Dataset:
        schema = client.cards.get_schema(evaluation.model)
        columns = [column for column in schema.columns if column.values or column.type == COLUMN_TYPE_NAME]
        return playsmith.cards.build_dataset(tables, columns)

    evaluation.run_job("cards", build_dataset)


def read_and_print_columns(
    paths: Sequence[Path], names: str, types: Sequence[str] | None, encoding: str | None, sheet: str | None
) -> tuple[list[Table], list[Column]]:
    from playsmith.cards.columns import TYPE_NAMES

    tables = [playsmith.cards.read_table(path, encoding=encoding, sheet=sheet) for path in paths]
    columns = playsmith.cards.infer_columns(tables, split_names(names), parse_assignments("--type", types))
    rows = [row for table in tables for row in table.select_cells(columns)]
    summaries = []
    for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
        counts = Counter(cells)
        blank_count = counts.pop("", 0)
        examples = " | ".join(" ".join(cell.split())[:24] for cell, _ in counts.most_common(3))
        summaries.append((column.name, TYPE_NAMES[column.type], len(counts), blank_count, examples))
    print_table(("column", "type", "distinct", "blank", "commonest"), summaries)
    print(f"{len(rows):,} rows. Change a type with --type COLUMN=TYPE.", flush=True)
    return tables, columns


def print_alternatives(table: Table, completion: TableCompletion) -> None:
    from playsmith.cards.cells import encode_cell

    rows = (
        (
            table.locations[row_index] if option is card else "",
            f"{option.probability:.2g}",
            ", ".join(f"{name} = {encode_cell(option[name]) or '(blank)'}" for name in names),
        )
        for row_index, (card, names) in completion.rows.items()
        for option in (card, *card.alternatives)
    )
    print_table(("written to", "probability", "values"), rows)
