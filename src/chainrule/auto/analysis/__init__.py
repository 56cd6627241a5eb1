"""What a model does on some data: its mistakes, and the columns that it relies on."""
