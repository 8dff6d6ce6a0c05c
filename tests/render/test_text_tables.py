from dawnbench.render.tables import csv_table, markdown_table, text_table


def test_each_column_is_as_wide_as_its_widest_cell():
    rows = [("entry", "runs", "note"), ("cifar10-resnet", 3, ""), ("mlp",)]
    assert text_table(rows, indent=2).split("\n") == [
        "  entry           runs  note",
        "  cifar10-resnet  3",
        "  mlp",
    ]


def test_a_long_cell_is_neither_wrapped_nor_cut():
    assert text_table([("word " * 100 + "end", 1)]) == "word " * 100 + "end  1"


def test_a_cell_cannot_steer_the_terminal_or_start_a_line():
    assert text_table([("\x1b[31mred\nline", 1), ("\u202eback", 2)]) == "red line  1\nback      2"


def test_no_rows_make_no_text():
    assert text_table([]) == ""


def test_a_bar_in_a_cell_does_not_end_its_markdown_column():
    assert markdown_table([{"name": "a|b|c", "n": "1"}]).split("\n") == [
        "| name    | n |",
        "| ------- | - |",
        r"| a\|b\|c | 1 |",
    ]


def test_csv_quotes_text_that_looks_like_a_formula_but_not_a_negative_number():
    row = {"name": " =1+1", "loss": -2.5, "note": None}
    assert csv_table([row]) == "\ufeffname,loss,note\n'=1+1,-2.5,\n"
