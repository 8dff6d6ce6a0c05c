"""The pages, tables and charts that the reports share."""
