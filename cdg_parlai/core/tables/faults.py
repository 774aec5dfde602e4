"""What a spreadsheet leaves in a cell whose formula gave no value."""

UNCALCULATED = "#UNCALCULATED!"
_ERRORS = ("#N/A", "#REF!", "#VALUE!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!")

FAULTS = {error: f"holds the error {error}; correct its formula" for error in _ERRORS} | {
    UNCALCULATED: "holds a formula with no stored value; open the workbook and save it again"
}


def cell_name(column: int, row: int) -> str:
    """As in B7. Both count from 1."""
    letters = ""
    while column:
        column, letter = divmod(column - 1, 26)
        letters = chr(ord("A") + letter) + letters
    return f"{letters}{row}"
