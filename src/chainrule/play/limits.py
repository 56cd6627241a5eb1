"""What the playground refuses, so that the page always answers quickly."""

MAX_LAYERS = 64
MAX_WORDS = 2000  # characters that describe the layers
MAX_PARAMETERS = 2_000_000
MAX_TERMS = 100_000_000  # multiply-adds for one sample
MAX_VALUES = 1_000_000  # in all layers together, for one sample
MAX_BATCH = 512
MAX_NUMBERS = 250_000_000  # in the encoded data
MAX_DOTS = 1000  # drawn by hand
MAX_UPLOAD = 50_000_000  # bytes that are dropped on the page at once
MAX_FILES = 20_000
MAX_REQUEST = MAX_UPLOAD * 3 // 2  # files come in base64, with their names
