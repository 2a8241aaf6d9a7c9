"""The tab that generates cards from a draft, and completes or checks a table."""

import html
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

import playsmith
from playsmith.cards import Card, read_table, write_cards
from playsmith.cards.cells import DEFAULT_MASK_TOKEN, encode_cell
from playsmith.cards.workflows import complete_table, describe_missing_columns, detect_table_outliers
from playsmith.files import write_file
from playsmith.v1.cards_pb2 import COLUMN_TYPE_NAME, Column
from playsmith_cli.playground import widgets

_MAX_SHOWN_CARD_COUNT = 60
_OUTLIER_COUNT = 20


def add_tab(client: playsmith.Client) -> None:
    @widgets.report_errors
    def generate(
        model: str, draft: dict[str, str], count: int, temperature: float, seed_text: str
    ) -> tuple[Any, ...]:
        schema, seed = client.cards.get_schema(model), widgets.choose_seed(seed_text)
        cards = client.cards.generate_rows(
            schema.model, count, given=draft, temperature=temperature, seed=seed
        )
        path = widgets.create_result_directory() / "cards.csv"
        write_cards(path, schema.columns, cards)
        faces = _format_cards(schema.columns, ((card, card.keys() - draft.keys()) for card in cards))
        return widgets.format_summary(
            f"Generated {count} cards with seed {seed}."
        ) + faces, widgets.offer_download(path)

    @widgets.report_errors
    def complete(model: str, path: str | None, temperature: float, seed_text: str) -> tuple[Any, ...]:
        table = read_table(widgets.require_value(path, "Upload a table first."))
        schema, seed = client.cards.get_schema(model), widgets.choose_seed(seed_text)
        widgets.show_warnings(describe_missing_columns(table, schema.columns))
        completion = complete_table(client.cards, schema.model, table, temperature=temperature, seed=seed)
        output = widgets.create_result_directory() / Path(f"{table.path.stem}-completed{table.path.suffix}")
        write_file(output, completion.content, durable=False)
        summary = widgets.format_summary(f"Completed {len(completion.rows):,} rows with seed {seed}.")
        return summary + _format_cards(schema.columns, completion.rows.values()), widgets.offer_download(
            output
        )

    @widgets.report_errors
    def detect_outliers(model: str, path: str | None) -> str:
        table, schema = (
            read_table(widgets.require_value(path, "Upload a table first.")),
            client.cards.get_schema(model),
        )
        widgets.show_warnings(describe_missing_columns(table, schema.columns))
        name_index = next(
            (table.find_column(c.name) for c in schema.columns if c.type == COLUMN_TYPE_NAME), None
        )
        rows = (
            (
                f"{item.score:.1f}",
                table.locations[item.row_index],
                "" if name_index is None else table.rows[item.row_index][name_index],
                item.column,
                item.value,
                item.expected,
                item.violation,
            )
            for item in detect_table_outliers(client.cards, schema.model, table)[:_OUTLIER_COUNT]
        )
        header = ("score", "location", "name", "column", "value", "expected", "violation")
        summary = widgets.format_summary("The values that are least likely, given the rest of their card:")
        return summary + widgets.format_table(header, rows)

    introduction = "Fix the values that you care about, and the model designs the rest of the card."
    with widgets.open_task_tab(client, "cards", introduction) as model, gr.Row():
        with widgets.create_controls_column():
            model.render()
            count = gr.Slider(1, _MAX_SHOWN_CARD_COUNT, 12, step=1, label="Count", interactive=True)
            temperature = widgets.create_temperature_slider()
            seed = widgets.create_seed_input()
            generate_button = gr.Button("Generate", variant="primary")
            download = widgets.create_download_button()
            with gr.Accordion("Your own table", open=False):
                table = gr.File(label="CSV, TSV, xlsx or JSON", height=130)
                complete_button = gr.Button(f"Fill the cells that hold {DEFAULT_MASK_TOKEN}")
                outliers_button = gr.Button("Detect outliers")
        with widgets.create_results_column():

            @gr.render(model, [model.change], show_progress="hidden")
            @widgets.report_errors
            def add_draft_inputs(name: str) -> None:
                fields = _add_fields(client.cards.get_schema(name).columns if name else ())

                def generate_from_fields(count: int, temperature: float, seed_text: str, *values: str) -> Any:
                    draft = {key: value for key, value in zip(fields, values, strict=True) if value}
                    return generate(name, draft, count, temperature, seed_text)

                inputs = [count, temperature, seed, *fields.values()]
                generate_button.click(
                    generate_from_fields, inputs, [results, download], show_progress_on=results
                )

            results = gr.HTML(min_height=160)
    complete_button.click(
        complete, [model, table, temperature, seed], [results, download], show_progress_on=results
    )
    outliers_button.click(detect_outliers, [model, table], results)


def _add_fields(columns: Iterable[Column]) -> dict[str, gr.Textbox | gr.Dropdown]:
    fields: dict[str, gr.Textbox | gr.Dropdown] = {}
    with gr.Row():
        for column in columns:
            if column.type == COLUMN_TYPE_NAME:
                placeholder = f"Any, or Evil {DEFAULT_MASK_TOKEN} King"
                fields[column.name] = gr.Textbox(
                    label=column.name, placeholder=placeholder, min_width=170, interactive=True
                )
            elif column.values:
                choices = [("Any", ""), *((value, value) for value in column.values if value)]
                fields[column.name] = gr.Dropdown(
                    choices, value="", label=column.name, min_width=100, interactive=True
                )
    return fields


def _format_cards(columns: Sequence[Column], cards: Iterable[tuple[Card, Collection[str]]]) -> str:
    """Draw each card, with the names of the columns that the model wrote."""
    name_column = next((column.name for column in columns if column.type == COLUMN_TYPE_NAME), "")
    faces = []
    for card, written_names in list(cards)[:_MAX_SHOWN_CARD_COUNT]:
        cells = {name: html.escape(encode_cell(value)) for name, value in card.items()}
        title = cells.pop(name_column, "")
        rows = "".join(
            f'<dt>{html.escape(name)}</dt><dd class="{"" if name in written_names else "given"}">{cell}</dd>'
            for name, cell in cells.items()
            if cell
        )
        faces.append(f"<article><h3>{title}</h3><dl>{rows}</dl></article>")
    return f'<div class="cards">{"".join(faces)}</div>'
