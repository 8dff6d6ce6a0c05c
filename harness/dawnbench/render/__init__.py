"""What all reports share: the HTML page and its CSS, charts, tables and number formats."""
