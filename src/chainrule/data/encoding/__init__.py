"""How columns, images, arrays and targets become the numbers that a network takes and gives."""
