"""How large equations and networks may be. Past these, they are refused before memory is taken."""

MAX_AXES = 8
MAX_ELEMENTS = 2**31 - 1  # in one sample of one tensor, padding included
MAX_VARIABLES = 3 * MAX_AXES  # of a term in a file
MAX_DEPTH = 100  # of a formula
MAX_OPERATIONS = 20_000  # in a formula

MAX_LAYERS = 2_000
MAX_OUTPUTS = 8  # of a network; compiled code has a word for the address of each
MAX_NESTING = 32  # of layers inside layers
MAX_PARAMETERS = 2**31 - 1
MAX_VALUES = 2**30  # that the layers compute for one sample
MAX_TERMS = 2**40  # that they add up or compare for one sample
